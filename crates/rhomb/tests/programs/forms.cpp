// C++ ways of writing a nest that must be modelled. Each runs where its checks pass, and where they must fail.
#include <algorithm>
#include <array>
#include <cstdio>
#include <numeric>
#include <span>
#include <stdexcept>
#include <vector>

#define FORM extern "C" __attribute__((noinline)) void
using Vector = std::vector<double>;

class Matrix {
public:
  Matrix(size_t rows, size_t columns) : rows_(rows), columns_(columns), data_(rows * columns) {
    std::iota(data_.begin(), data_.end(), 0.1);
  }
  size_t rows() const { return rows_; }
  size_t columns() const { return columns_; }
  double &operator()(size_t i, size_t j) { return data_[i * columns_ + j]; }
  double operator()(size_t i, size_t j) const { return data_[i * columns_ + j]; }
  Vector &data() { return data_; }

private:
  size_t rows_, columns_;
  Vector data_;
};

FORM form_matrix_class(Matrix &c, const Matrix &a) {
  for (size_t i = 0; i < c.rows(); i++)
    for (size_t j = 0; j < c.columns(); j++)
      for (size_t k = 0; k < a.columns(); k++) c(i, j) += 1e-6 * a(i, k) * a(k, j);
}

FORM form_vector(Vector &out, const Vector &in) {
  for (size_t i = 0; i + 9 < out.size(); i++)
    for (size_t k = 0; k < 9; k++) out[i] += 1e-3 * std::max(in[i + k], 7.0);
}

FORM form_span(std::span<double> out, std::span<const double> in, int n) {
  for (int i = 0; i < n; i++) {
    auto row = in.subspan(i * n, n);
    for (int j = 0; j < n; j++) out[j * n + i] -= 0.5 * row[j];
  }
}

FORM form_range_for(Vector &out, const Vector &in) {
  for (double &sum : out)
    for (double x : in) sum = 0.5 * sum + 1e-3 * x;
}

FORM form_checked_access(Vector &out, const Vector &in, size_t n) {
  for (size_t j = 0; j < n; j++)
    for (size_t i = 0; i < n; i++) out.at(i * n + j) += in.at(j);
}

FORM form_vector_of_vectors(std::vector<Vector> &c, const std::vector<Vector> &a, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += 1e-4 * a[i][k] * a[k][j];
}

void show(const Vector &values) { std::printf("%a\n", std::accumulate(values.begin(), values.end(), 0.0)); }

int main() {
  Matrix a(30, 30), c(30, 30);
  std::vector<Vector> p(30, Vector(30, 1.5)), q(30, Vector(30, 2.5));
  for (Matrix *in : {&a, &c}) {
    form_matrix_class(c, *in), show(c.data());
    form_vector(c.data(), in->data()), show(c.data());
    form_span(c.data(), in->data(), 30), show(c.data());
    form_range_for(c.data(), in->data()), show(c.data());
    try {
      form_checked_access(c.data(), a.data(), in == &a ? 30 : 31);
    } catch (std::out_of_range &) {
      std::puts("out of range");
    }
    show(c.data());
    form_vector_of_vectors(p, in == &a ? q : p, 30), show(p[29]);
  }
}
