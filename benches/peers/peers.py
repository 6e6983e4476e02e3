"""The Python peers' side of compare.py. Usage: peers.py JOB FOLDER TRAITS. Prints the result as JSON."""

import json
import sys
import time

import numpy as np

job, folder, traits = sys.argv[1], sys.argv[2], int(sys.argv[3])
responses = np.loadtxt(f"{folder}/responses.csv", delimiter=",", skiprows=1, dtype=int)


def timed(call, *args, **options):
    started = time.perf_counter()
    value = call(*args, **options)
    return time.perf_counter() - started, value


if job == "dense":
    from mirt import fit_mirt

    model = "GRM" if responses.max() > 1 else "2PL"
    seconds, fit = timed(
        fit_mirt, responses, model=model, n_factors=traits, n_quadpts=15, accelerate="squarem", compute_standard_errors=False
    )
    result = {"seconds": seconds, "loadings": fit.model.parameters["discrimination"].tolist(), "dense": True}
elif job == "path":
    from mirt.estimation.regularized import RegularizedMIRTEstimator

    seconds, path = timed(RegularizedMIRTEstimator("lasso", n_factors=traits).fit_path, responses, n_lambda=21)
    result = {"seconds": seconds, "loadings": min(path, key=lambda fit: fit.bic).loadings.tolist()}
else:
    from polyagamma import random_polyagamma

    rng = np.random.default_rng(1)
    tilts = rng.uniform(-4, 4, 2_000_000)
    runs = sorted((timed(random_polyagamma, 1, tilts, random_state=rng) for _ in range(5)), key=lambda run: run[0])
    result = {"seconds": runs[2][0] / len(tilts), "values": [runs[2][1].mean()]}
print(json.dumps(result))
