import os

calls = 0


class OutageError(Exception):
    stops_run = True


def predict(image):
    global calls
    calls += 1
    if calls > 3 and os.environ.get("OUTAGE"):
        raise OutageError("The service is down.")
    return "a + b"
