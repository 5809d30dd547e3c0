"""Simulated people: bodies, cohorts, daily life, sensors and pumps."""

from dosefit.simulation.cohort import BODIES, Cohort, People
from dosefit.simulation.conditions import FASTING, Conditions, Disturbances, Meals, Type2Action
from dosefit.simulation.days.real import RealRecords
from dosefit.simulation.engine import Simulation, simulate
from dosefit.simulation.physiology import Physiology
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
    "Physiology",
    "Pump",
    "RealRecords",
    "Sensor",
    "Simulation",
    "Type2Action",
    "simulate",
]
