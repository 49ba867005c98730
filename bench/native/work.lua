-- Calls, arithmetic, tables, strings, closures, coroutines, errors and garbage, in about equal parts.
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
print(fib(31))

local composite, primes = {}, 0
for i = 2, 2000000 do
  if not composite[i] then
    primes = primes + 1
    for j = i * i, 2000000, i do composite[j] = true end
  end
end
print(primes)

local inside = 0
for y = -1, 1, 1 / 150 do
  for x = -2, 0.5, 1 / 150 do
    local re, im, n = 0.0, 0.0, 0
    while n < 60 and re * re + im * im < 4 do re, im, n = re * re - im * im + x, 2 * re * im + y, n + 1 end
    inside = inside + n
  end
end
print(inside)

local function tree(depth) return depth == 0 and {} or { left = tree(depth - 1), right = tree(depth - 1) } end
local function size(node) return node.left and 1 + size(node.left) + size(node.right) or 1 end
local nodes = 0
for _ = 1, 20 do nodes = nodes + size(tree(14)) end
print(nodes)

local words, seed = {}, 1
for i = 1, 100000 do
  seed = (seed * 1103515245 + 12345) % 2147483648
  words[i] = string.format("%x", seed >> 8):gsub("%d", function(digit) return string.char(103 + digit) end)
end
table.sort(words)
local text, counts = table.concat(words, " "), {}
for first in text:gmatch("(%a%a)%a*") do counts[first] = (counts[first] or 0) + 1 end
print(#text, counts.ab, words[777])

local produce = coroutine.wrap(function() for i = 1, math.huge do coroutine.yield(i) end end)
local total = 0
for _ = 1, 300000 do
  local ok, value = pcall(function(n) return n % 7 == 0 and error(n) or math.sqrt(n) end, produce())
  total = total + (ok and value or -value)
end
print(string.format("%a", total))
