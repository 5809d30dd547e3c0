"""The days that simulated people live through: regular, lifelike or real."""
