import pytest

from imbench.baselines.settings import TrainingSettings
from imbench.baselines.training.state import Limits
from imbench.baselines.training.trainer import StepTime, forecast


@pytest.mark.parametrize(
    ("preset", "limits", "said"),
    [
        ("standard", Limits(), "epochs take up to about 2 days. With no GPU, use --preset cpu"),
        ("cpu", Limits(), "2 days. --max-minutes 20"),
        ("cpu", Limits(steps=9000), "after about 5 hours and 9.0 epochs."),
        ("cpu", Limits(steps=9000, minutes=50), "after about 50 minutes and 1.5 epochs."),
        ("cpu", Limits(minutes=50, cpu_minutes=80), "after about 20 minutes and 0.6 epochs."),
    ],
)
def test_the_first_limit_to_be_reached_gives_the_time(preset, limits, said):
    assert said in forecast(StepTime(2, 8), preset, TrainingSettings(), 16_000, limits)
