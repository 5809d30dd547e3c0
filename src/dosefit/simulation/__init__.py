"""Simulated people: bodies, cohorts, daily life, sensors and pumps."""

from dosefit.simulation.cohort import BODIES, Cohort, People
from dosefit.simulation.engine import Conditions, Simulation, simulate
from dosefit.simulation.life import FASTING, Disturbances, Meals
from dosefit.simulation.pumps import Integrator, Pump
from dosefit.simulation.sensor import Sensor

__all__ = [
    "BODIES",
    "FASTING",
    "Cohort",
    "Conditions",
    "Disturbances",
    "Integrator",
    "Meals",
    "People",
    "Pump",
    "Sensor",
    "Simulation",
    "simulate",
]
