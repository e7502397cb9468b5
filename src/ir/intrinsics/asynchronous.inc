// Asynchronous copies, mbarriers and cluster barriers.
