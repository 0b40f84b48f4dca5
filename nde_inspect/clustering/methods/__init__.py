"""One file for each method, with its OBJECTIVES, whether it FINDS_K, and `run(cloud, options)`.

`run` returns the search with the method's candidate answers as its parents.
"""
