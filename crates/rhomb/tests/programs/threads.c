/* A sum that fast-math lets threads share, and products inside the program's own parallel region. */
#include <stdio.h>

enum { N = 1001, SIDE = 110, COUNT = 3 };
static float grid[N][N];
static double a[COUNT][SIDE][SIDE], c[COUNT][SIDE][SIDE];

__attribute__((noinline)) float total(int n, float values[n][n]) {
  float sum = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) sum += values[i][j];
  return sum;
}

__attribute__((noinline)) void batch(int n, double in[][n][n], double out[][n][n]) {
#pragma omp parallel for
  for (int b = 0; b < COUNT; b++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        for (int k = 0; k < n; k++) out[b][i][j] += in[b][i][k] * in[b][k][j];
}

int main(void) {
  double reference = 0, trace = 0;
  for (int i = 0; i < N * N; i++) reference += grid[i / N][i % N] = 1.0f / (1 + i % 977);
  for (int i = 0; i < COUNT * SIDE * SIDE; i++) (&a[0][0][0])[i] = 2;
  batch(SIDE, a, c);
  for (int i = 0; i < COUNT * SIDE * SIDE; i++) trace += (&c[0][0][0])[i];
  float sum = total(N, grid);
  int is_close = sum > reference * 0.9999 && sum < reference * 1.0001;
  printf("%a %s\n", sum, is_close && trace == 4.0 * COUNT * SIDE * SIDE * SIDE ? "exact" : "wrong");
}
