/* The Manhattan distance between each pair of samples.
 * Style: double, rows behind pointers, one malloc for each. */
#include "harness.h"
#include <math.h>

KERNEL void kernel(int n, int dim, double **points, double **distance) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int d = 0; d < dim; d++) sum += fabs(points[i][d] - points[j][d]);
      distance[i][j] = sum;
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(1301, 67), dim = h_size(251, 29);
  double **points = h_alloc(n, sizeof *points), **distance = h_alloc(n, sizeof *distance);
  for (int i = 0; i < n; i++) points[i] = h_doubles(dim, -1, 1), distance[i] = h_alloc(n, sizeof(double));
  h_start();
  kernel(n, dim, points, distance);
  h_stop();
  for (int i = 0; i < n; i++) h_hash(distance[i], n * sizeof(double));
  return h_finish();
}
