"""The sheet that a patient follows between visits."""
