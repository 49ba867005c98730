/* Local alignment with affine gaps. */
#include "harness.h"

static int max(int a, int b) { return a > b ? a : b; }

KERNEL void kernel(int n, int m, const char *a, const char *b, int *H, int *E, int *F, int *result) {
  int best = 0, w = m + 1;
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= m; j++) {
      E[i * w + j] = max(E[i * w + j - 1] - 1, H[i * w + j - 1] - 4);
      F[i * w + j] = max(F[(i - 1) * w + j] - 1, H[(i - 1) * w + j] - 4);
      int h = max(0, H[(i - 1) * w + j - 1] + (a[i - 1] == b[j - 1] ? 2 : -3));
      H[i * w + j] = h = max(h, max(E[i * w + j], F[i * w + j]));
      best = max(best, h);
    }
  *result = best;
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(3001, 61), m = h_size(2503, 77), cells = (n + 1) * (m + 1), *best = h_alloc(1, 4);
  int *H = h_alloc(cells, 4), *E = h_alloc(cells, 4), *F = h_alloc(cells, 4);
  char *a = h_alloc(n, 1), *b = h_alloc(m, 1);
  for (int i = 0; i < n; i++) a[i] = h_rand() % 4;
  for (int j = 0; j < m; j++) b[j] = h_rand() % 4;
  h_start();
  kernel(n, m, a, b, H, E, F, best);
  h_stop();
  h_hash(H, (size_t)cells * sizeof *H);
  h_hash(best, (size_t)1 * sizeof *best);
  return h_finish();
}
