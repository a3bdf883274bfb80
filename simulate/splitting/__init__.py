"""Means that rare training sets dominate, by multilevel splitting (Kahn and Harris, 1951).

A training set is here an array of standard normals, and what is measured on it is a `SetFunction`.
Nothing in this folder knows of networks.

    survey how the function is distributed, deep into its tail, with levels found as it goes
    plan   from a survey: a batch of plain sets, or fixed levels and an effort for each
    repeat one independent estimate of the mean, by a plan

Levels that adapt to the sample bias its mean by about one part in the sample's size (Cérou, Del
Moral, Furon and Guyader, 2012). So only the survey adapts, and repeats are exactly unbiased.
"""
