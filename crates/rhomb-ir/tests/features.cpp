// Makes clang emit the rarer parts of the IR: exceptions, atomics, varargs, vectors and inline assembly.
#include <atomic>
#include <complex>
#include <cstdarg>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

struct Shape {
  virtual ~Shape() {}
  virtual int sides() { return 1; }
};
typedef float Four __attribute__((vector_size(16)));
std::atomic<int> counter;
thread_local int own;

int first_of(int count, ...) {
  va_list list;
  va_start(list, count);
  long double first = va_arg(list, long double);
  va_end(list);
  return first;
}

Four reversed(Four v, int lane) { return __builtin_shufflevector(v, v, 3, 2, 1, 0) * v[lane]; }

unsigned __int128 wide(unsigned __int128 x) { return x * x + ((unsigned __int128)1 << 100); }

int jumps(int n) {
  static void *targets[] = {&&one, &&two};
  goto *targets[n];
one:
  asm goto("" : : : : two);
  return 1;
two:
  asm volatile("" : "+r"(n));
  switch (n) {
  case 1: return own;
  case 7: return counter;
  default: return n;
  }
}

int größe(Shape *shape) {
  try {
    std::map<std::string, std::vector<int>> lists;
    lists["a;\"}"].push_back(counter++);
    int expected = 1;
    counter.compare_exchange_strong(expected, 2);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return shape->sides() + std::abs(std::complex<double>(1, 2) * std::complex<double>(own, 2));
  } catch (std::exception &) {
    throw;
  } catch (...) {
    return 0;
  }
}
