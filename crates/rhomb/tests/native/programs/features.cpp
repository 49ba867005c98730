// What C++ asks of a back end: exceptions, virtual calls, comdats, static and thread-local objects.
#include <algorithm>
#include <cstdio>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

struct Noisy {
  std::string name;
  Noisy(std::string name) : name(name) { std::cout << "+" << name << " "; }
  ~Noisy() { std::cout << "-" << name << " "; }
};
static Noisy global("global");
thread_local Noisy per_thread("thread");
template <int N> inline int counter = N + std::printf("counter ");

struct Shape { virtual ~Shape() = default; virtual double area() const = 0; };
struct Named { virtual ~Named() = default; virtual std::string name(int n) const { return std::string(n, '?'); } };
struct Square : Shape, virtual Named {
  double side = 3;
  double area() const override { return side * side; }
  std::string name(int n) const override { return "square" + std::to_string(n * side); }
};

[[gnu::noinline]] static double descend(int depth, double scale) {
  Noisy noisy("d" + std::to_string(depth));
  alignas(64) volatile char aligned[64] = {1};
  switch (depth) {
  case 0: throw std::out_of_range("deep");
  case 10: throw 42;
  case 20: throw Square();
  case 30: return std::vector<int>(aligned[0]).at(5);
  default: return descend(depth - 1, scale * 2) + scale;
  }
}

// Many values live across the calls that throw.
[[gnu::noinline]] static long survive(long a, long b, double c) {
  for (int depth : {2, 12, 21, 31}) {
    long d = a * b, e = a ^ depth, f = b + depth, g = d - e, h = f * 3, i = g + 7;
    try {
      try {
        c += descend(depth, c);
      } catch (int number) {
        a += number + e;
        throw std::runtime_error("again");
      }
    } catch (const std::logic_error &error) {
      b += std::string(error.what()).size() + d + h;
    } catch (const Named &named) {
      std::cout << named.name(depth);
    } catch (...) {
      c *= 1.5;
    }
    a = (a + d + e + f + g + h + i) % 1009;
  }
  return a + b + long(c);
}

int main() {
  std::cout << survive(3, 5, 0.5) << " " << counter<2> << "\n";
  std::unique_ptr<Shape> shape = std::make_unique<Square>();
  double (Shape::*method)() const = &Shape::area;
  std::cout << dynamic_cast<Named &>(*shape).name(2) << " " << (*shape.*method)() << "\n";
  std::map<std::string, std::function<float(float)>> functions;
  std::vector<float> values;
  for (int i = 0; i < 100; i++) functions[std::to_string(i * 37 % 101)] = [i](float x) { return x * i - 50; };
  for (auto &[name, function] : functions) values.push_back(function(name.size()));
  std::sort(values.begin(), values.end());
  std::once_flag once;
  std::thread([&] { std::call_once(once, [] { std::cout << per_thread.name << " "; }); }).join();
  std::cout << values[10] << " " << values[90] << "\n";
}
