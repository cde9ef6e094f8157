"""Noticing odd rows and changed columns, without labels.

Nothing here changes a prediction, draws a random number or, while learning, waits for the device.
"""
