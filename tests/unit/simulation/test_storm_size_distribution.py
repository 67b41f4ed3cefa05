import numpy as np

from engine.simulation.storm_parameters import StructureDistribution


def sample_sizes(deepening_hpa, count=500):
    normals = np.random.default_rng(0).standard_normal((2, count))
    lat, wind_ms, deficit_hpa, deepening = np.outer([18, 55, 62, deepening_hpa], np.ones(count))
    sizes, _ = StructureDistribution().sample_structure(
        lat, wind_ms, deficit_hpa, deepening, normals
    )
    return sizes


def test_sizes_vary_between_storms():
    sizes = sample_sizes(deepening_hpa=0)
    assert np.quantile(sizes, 0.9) > 2.5 * np.quantile(sizes, 0.1)


def test_deepening_storms_are_smaller():
    assert np.median(sample_sizes(deepening_hpa=20)) < 0.8 * np.median(sample_sizes(0))
