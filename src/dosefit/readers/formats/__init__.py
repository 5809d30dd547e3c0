"""The exports of devices and apps, and public data sets. `reading.FORMATS` lists them."""
