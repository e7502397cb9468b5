// Asynchronous copies, mbarriers and clusters.
