"""Rare training sets: how much they add to a mean, and how to estimate a mean that they dominate.

The runs that look calm are those that missed the outlier, so a run is a poor witness of its own
error bars. A *pilot* solves many other sets, which are the same for every seed, and keeps the
`tails` of what it measures. Its sets are of three kinds: plain ones, as a run would draw them; ever
rarer ones with a large error; and for a table, those that hold or leave out its `extreme_rows`.

The rarer sets come from multilevel splitting (Kahn and Harris, 1951). For that a training set is an
array of standard normals, and what is measured on it is a `SetFunction`:

    survey   how the function is distributed, deep into its tail, with levels found as it goes
    plan     from a survey: a batch of plain sets, or fixed levels and an effort for each
    repeats  independent estimates of the mean, by a plan

Levels that adapt to the sample bias its mean by about one part in the sample's size (Cérou, Del
Moral, Furon and Guyader, 2012). So only the survey adapts, and repeats are exactly unbiased.
"""
