// The assignment step of k-means in double precision, on points stored as (x, y, z).
__global__ void nearest(GLOBAL const double* points, GLOBAL const double* centers,
                        GLOBAL int* labels, int n, int k) {
  int i = THREAD_X;
  if (i >= n) return;

  double x = points[3 * i], y = points[3 * i + 1], z = points[3 * i + 2], least = 1e300;
  int label = 0;
  for (int c = 0; c < k; ++c) {
    double dx = x - centers[3 * c], dy = y - centers[3 * c + 1], dz = z - centers[3 * c + 2];
    double distance = dx * dx + dy * dy + dz * dz;
    if (distance < least) {
      least = distance;
      label = c;
    }
  }
  labels[i] = label;
}
EXPORT(nearest)
