/* One function for each way of writing a nest that must be modelled. Each runs on separate arrays, where its
 * checks pass, and then on overlapping ones, where they must fail. */
#include <assert.h>
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define FORM(name) __attribute__((noinline)) long form_##name(int n, int m, float *a, float *b)
#define EACH for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
enum { CELLS = 20000 };

struct matrix { int rows, columns; float *data; };
static float *at(const struct matrix *matrix, int i, int j) { return &matrix->data[i * matrix->columns + j]; }
__attribute__((noinline)) long form_struct(const struct matrix *to, const struct matrix *from) {
  for (int j = 0; j < to->columns; j++)
    for (int i = 0; i < to->rows; i++) *at(to, i, j) += *at(from, i, j);
  return 0;
}
long with_structs(int n, int m, float *a, float *b) { return form_struct(&(struct matrix){n, m, a}, &(struct matrix){n, m, b}); }

int rows, columns;
float *target, *source;
__attribute__((noinline)) long form_globals(void) {
  for (int j = 0; j < columns; j++)
    for (int i = 0; i < rows; i++) target[i * columns + j] -= source[j * rows + i];
  return 0;
}
long with_globals(int n, int m, float *a, float *b) { return rows = n, columns = m, target = a, source = b, form_globals(); }

typedef struct { float re, im; } Complex;
FORM(array_of_structs) {
  Complex *x = (Complex *)a, *y = (Complex *)b;
  EACH {
    Complex u = x[i * m + j], v = y[j];
    x[i * m + j] = (Complex){u.re * v.re - u.im * v.im, u.re * v.im + u.im * v.re};
  }
  return 0;
}

FORM(five_dimensions) {
  int p = n / 9, q = m / 7, pad = q + 2;
  for (int v = 0; v < p; v++)
    for (int w = 0; w < q; w++)
      for (int x = 0; x < p; x++)
        for (int y = 0; y < p; y++)
          for (int z = 0; z < q; z++)
            a[7 + (((v * q + w) * p + x) * p + y) * pad + z + 1] += b[z * n + v * m + x];
  return 0;
}

FORM(two_strides) {
  int across = n % 5, down = across * m + 1;
  EACH a[i * down + j * across] += b[j * down + i * across];
  return 0;
}

FORM(pointer_increments) {
  for (int i = 0; i < n; i++) {
    const float *from = b;
    for (int j = 0; j < m; j++) *a++ += *from++;
  }
  return 0;
}

FORM(pointer_bounds) {
  for (int i = 0; i < n; i++)
    for (float *p = a + i * m, *from = b, *end = p + m; p != end; p++) *p += *from++;
  return 0;
}

__attribute__((noinline)) long form_row_pointers(int n, float **c, float **a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * a[k][j];
  return 0;
}
long with_rows(int n, int m, float *a, float *b) {
  float *c_rows[n], *a_rows[n];
  for (int i = 0; i < n; i++) c_rows[i] = a + (i * 7 % n) * (n + 3), a_rows[i] = b + (n - 1 - i) * n;
  form_row_pointers(n, c_rows, a_rows);
  c_rows[n - 1] = c_rows[0] + 1;
  return form_row_pointers(n, c_rows, a_rows) + m;
}

FORM(down_and_by_steps) {
  for (int j = m - 1; j >= 0; j -= 2)
    for (int i = n; i-- > 1;) a[i * m + j] += a[(i - 1) * m + j] * b[j];
  return 0;
}

FORM(while_and_two_bounds) {
  int i = 0;
  while (i < n && i < m + 3) {
    for (int j = MAX(0, i - 4); j < MIN(m, i + 5) && j < n / 2 + m % 5; j++) a[i * m + j] += b[j];
    i++;
  }
  return i;
}

FORM(narrow_counters) {
  for (uint8_t j = 0; j < m; j++)
    for (short i = 0; i < n; i++) a[i * m + j] *= b[i];
  return 0;
}

FORM(red_black) {
  for (int colour = 0; colour < 2; colour++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < m - 1; j++)
        if ((i + j) % 2 == colour) a[i * m + j] = b[j] * (a[(i - 1) * m + j] + a[i * m + j + 1]);
  return 0;
}

FORM(clamped_and_periodic) {
  EACH a[i * m + j] = b[MAX(i - 1, 0) * m + j] + b[i * m + (j + 1) % m] + b[(i + n - 1) % n * m + j];
  return 0;
}

FORM(data_dependent_branches) {
  long changed = 0;
  EACH {
    if (b[i * m + j] > 0.5f && a[i * m + j] < 0.7f)
      a[i * m + j] = b[j] > 0.3f ? b[i] : -1, changed++;
    else if (b[i * m + j] < 0.1f)
      a[i * m + j] /= 3;
  }
  return changed;
}

FORM(data_dependent_loop) {
  EACH {
    float x = b[i * m + j] + 1, root = x;
    int steps = 0;
    while (fabsf(root * root - x) > 1e-4f) {
      if (++steps > 5) break;
      root = 0.5f * (root + x / root);
    }
    a[i * m + j] = root + steps;
  }
  return 0;
}

FORM(nested_data_dependent_loops) {
  EACH {
    unsigned count = 0;
    if (b[j] > 0.2f)
      for (unsigned x = 1 + 40 * b[i * m + j]; x != 1; x = 3 * x + 1) {
        while (x % 2 == 0) x /= 2, a[i * m + j] += 1;
        if (x == 1) break;
        count += x;
      }
    a[i * m + j] += count;
  }
  return 0;
}

int picks[100];
FORM(indirect_read) {
  EACH a[i * m + j] += b[picks[i] * m + j];
  return 0;
}

FORM(histogram) {
  EACH a[(uint8_t)(int)(200 * (b[i * m + j] - (int)b[i * m + j]))] += 1;
  return 0;
}

FORM(loops_under_data) {
  for (int i = 0; i < n; i++) {
    if (picks[i] % 3 == 0) continue;
    for (int j = 0; j < picks[i + 1] + 10; j++) a[i * m + j] += b[picks[j] + j];
  }
  return 0;
}

static const float weights[] = {0.25f, 0.5f, 0.125f, 2};
FORM(constant_table) {
  EACH a[i * m + j] = weights[(unsigned)(100 * b[i * m + j]) & 3] * weights[i % 4];
  return 0;
}

FORM(block_operations) {
  for (int t = 0; t < 3; t++) {
    for (int i = 0; i < n; i++) {
      memset(a + i * m, 0, m / 2 * sizeof *a);
      for (int j = 0; j < m; j++) a[i * m + j] += b[i * m + j] + t;
      memmove(a + i * m + 1, a + i * m, (m - 1) * sizeof *a);
    }
    memcpy(b, a, sizeof *a * n * m);
  }
  return 0;
}

FORM(errno_of_the_last_failure) {
  errno = 0;
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) {
      float root = sqrtf(b[i * m + j] - 0.02f), power = expf(90 * b[i * m + j]);
      a[i * m + j] = (root == root) + (power < INFINITY);
    }
  return errno;
}

FORM(errno_of_a_vector) {
  errno = 0;
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) a[i * m + j] = sqrtf(b[i * m + j] - 0.01f) > 0.5f;
  return errno;
}

FORM(swapped_buffers) {
  float *now = a, *next = b;
  for (int t = 0; t < n / 4; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < m - 1; j++) next[i * m + j] = 0.4f * (now[(i - 1) * m + j] + now[i * m + j + 1]);
    float *swap = now;
    now = next, next = swap;
  }
  return now == a;
}

FORM(buffers_by_parity) {
  for (int t = 0; t < n; t++)
    for (int j = 1; j < m - 1; j++) a[(t + 1) % 2 * m + j] = b[j] * (a[t % 2 * m + j - 1] + a[t % 2 * m + j + 1]);
  return 0;
}

FORM(assertions) {
  EACH {
    assert(i * m + j < CELLS && j < 1000);
    a[i * m + j] += b[j];
  }
  return 0;
}

FORM(assumptions) {
  __builtin_assume(n >= 8);
  EACH a[i * m + j] += b[i];
  return 0;
}

FORM(scalars_that_escape) {
  float last = -1;
  int where = 0;
  EACH {
    a[i * m + j] += last;
    if (b[i * m + j] > last) last = b[i * m + j], where = i * m + j;
  }
  return where + (long)(1000 * last);
}

int main(void) {
  long (*forms[])(int, int, float *, float *) = {
      with_structs, with_globals, form_array_of_structs, form_five_dimensions, form_pointer_increments,
      form_pointer_bounds, with_rows, form_down_and_by_steps, form_while_and_two_bounds, form_narrow_counters,
      form_red_black, form_clamped_and_periodic, form_data_dependent_branches, form_data_dependent_loop,
      form_nested_data_dependent_loops, form_indirect_read, form_constant_table, form_block_operations,
      form_errno_of_the_last_failure, form_errno_of_a_vector, form_swapped_buffers, form_buffers_by_parity,
      form_assertions, form_assumptions, form_two_strides, form_histogram, form_loops_under_data,
      form_scalars_that_escape};
  static float memory[2 * CELLS];
  for (int k = 0; k < 100; k++) picks[k] = k * 11 % 23;
  for (unsigned form = 0; form < sizeof forms / sizeof *forms; form++)
    for (int overlap = 0; overlap < 2; overlap++) {
      uint64_t state = form, digest = 0;
      for (int k = 0; k < 2 * CELLS; k++) memory[k] = ((state = state * 6364136223846793005u + 1) >> 54) / 1024.0f;
      long result = forms[form](37, 43, memory, memory + (overlap ? 9 : CELLS));
      for (int k = 0; k < 2 * CELLS; k++) {
        uint32_t bits = 0;
        if (memory[k] == memory[k]) memcpy(&bits, &memory[k], sizeof bits);
        digest = (digest ^ bits ^ digest >> 29) * 0x100000001b3u;
      }
      printf("%u %d: %ld %016llx\n", form, overlap, result, (unsigned long long)digest);
    }
}
