from imbench.baselines.settings import TrainingSettings
from imbench.baselines.training.state import Limits, TrainingState


def validated(*values):
    return TrainingState(999, validations=[{"token_edit": v, "cer": v} for v in values])


def test_the_rate_warms_up_holds_and_falls():
    training = TrainingSettings(learning_rate=1, warmup_steps=10)
    rates = [TrainingState(step).learning_rate(training, step / 100) for step in (0, 9, 50, 75)]
    assert rates == [0.1, 1, 1, 0.5]


def test_the_rate_is_halved_after_three_flat_validations():
    training = TrainingSettings(learning_rate=1, schedule="plateau")
    assert validated(5, 4, 5).learning_rate(training, 0.9) == 1
    assert validated(5, 4, 5, 3, 9).learning_rate(training, 0.9) == 0.5


def test_the_best_error_rate_is_the_lowest():
    assert validated(5, 2, 9, 4).best(TrainingSettings(metric="cer"))["cer"] == 2
    assert validated(5, 2, 9, 4).best(TrainingSettings())["cer"] == 9


def test_the_nearest_limit_counts_and_else_the_epochs():
    course, training = TrainingState(step=10, rows=100, seconds=30), TrainingSettings(epochs=4)
    assert course.spent(Limits(steps=100, minutes=1), training, 100) == 0.5
    assert course.spent(Limits(), training, 100) == 0.25
