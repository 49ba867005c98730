/* Maxwell's equations on a plane Yee grid, driven along one edge. */
#include "../harness.h"

enum { STEPS = SIZE(500, 31), H = SIZE(1000, 47), W = SIZE(1200, 59) };
#define Ex(i, j) AT(Ex, w, i, j)
#define Ey(i, j) AT(Ey, w, i, j)
#define Hz(i, j) AT(Hz, w, i, j)

KERNEL void kernel(int steps, int h, int w, real courant, real MATRIX(Ex, DIM(W, w)),
                   real MATRIX(Ey, DIM(W, w)), real MATRIX(Hz, DIM(W, w)), real *drive) {
  for (int t = 0; t < steps; t++) {
    for (int x = 0; x < w; x++) Ey(0, x) = drive[t];
    for (int y = 1; y < h; y++)
      for (int x = 0; x < w; x++) Ey(y, x) -= courant * (Hz(y, x) - Hz(y - 1, x));
    for (int y = 0; y < h; y++)
      for (int x = 1; x < w; x++) Ex(y, x) -= courant * (Hz(y, x) - Hz(y, x - 1));
    for (int y = 0; y < h - 1; y++)
      for (int x = 0; x < w - 1; x++) Hz(y, x) -= courant * ((Ex(y, x + 1) - Ex(y, x)) + (Ey(y + 1, x) - Ey(y, x)));
  }
}

int main(void) {
  void *Ex = reals(H * W), *Ey = reals(H * W), *Hz = reals(H * W), *drive = reals(STEPS);
  TIMED(kernel(ARG(STEPS), ARG(H), ARG(W), 0.5, Ex, Ey, Hz, drive));
  hash(Ex, H * W);
  hash(Ey, H * W);
  hash(Hz, H * W);
  return finish();
}
