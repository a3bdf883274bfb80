"""How often an error bar misses, and how often a flag is needless: python -m benchmarks.calibration

cases       the specs, and how large a pool of rows each gets
pools       many runs, made by taking rows of a pool at random, and judged by the estimator
tables      the theory's error bars, on many tables of one population
"""
