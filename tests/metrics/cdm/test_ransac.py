from dataclasses import dataclass

import numpy as np
import pytest
from skimage.measure import ransac

from imbench.metrics.cdm.matching import Ransac, _best_inliers


@dataclass
class Motion:
    shift: np.ndarray
    scale: float

    @classmethod
    def from_estimate(cls, source, target):
        a, b = (np.linalg.norm(p - p.mean(axis=0), axis=1).mean() for p in (source, target))
        return cls(target.mean(axis=0) - source.mean(axis=0), b / (a + 1e-10))

    def residuals(self, source, target):
        centre = source.mean(axis=0)
        return np.linalg.norm(self.scale * (source - centre) + centre + self.shift - target, axis=1)


@pytest.mark.filterwarnings("ignore:No inliers")
def test_the_inliers_are_scikit_images():
    random = np.random.default_rng(0)
    for _ in range(300):
        n = random.integers(3, 40)
        source = random.integers(0, (80, 1600), (n, 2)) / 2
        moved = random.random((n, 1)) < random.random()
        target = source + moved * random.integers(-1, 2, (n, 2)) * random.choice([12, 20, 60])
        _, inliers = ransac((source, target), Motion, 2, 20, max_trials=50, rng=42)
        expected = [False] * n if inliers is None else inliers.tolist()
        assert _best_inliers(source, target, Ransac(20, 50, 42)).tolist() == expected
