"""Simulated people: bodies, cohorts, daily life, sensors and pumps."""

from dosefit.simulation.cohort import BODIES, Cohort, People
from dosefit.simulation.conditions import Conditions, Type2Action
from dosefit.simulation.disturbances import Disturbances
from dosefit.simulation.engine import Simulation, simulate
from dosefit.simulation.meals import FASTING, Meals
from dosefit.simulation.physiology import Physiology
from dosefit.simulation.pumps import Integrator, Pump
from dosefit.simulation.real_records import RealRecords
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
