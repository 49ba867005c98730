/* A textbook matrix product. Try: rhomb compare examples/matmul.c -- -O3 -march=native */
#include <stdio.h>
#include <stdlib.h>

void matmul(int n, const double *a, const double *b, double *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1000;
  double *a = malloc(sizeof *a * n * n), *b = malloc(sizeof *b * n * n), *c = malloc(sizeof *c * n * n);
  if (!a || !b || !c) return 1;
  for (int i = 0; i < n * n; i++) a[i] = i % 97 / 7.0, b[i] = i % 89 / 3.0;
  matmul(n, a, b, c);
  double total = 0;
  for (int i = 0; i < n * n; i++) total += c[i];
  printf("%a\n", total);
  return 0;
}
