-- Calls in every way that Lua can, and briefly, so that many samples fall between frames. Each
-- function has one caller. The arguments are "off" or "flush", for the compiler, and the seconds.
local ffi = require("ffi")
ffi.cdef("double cbrt(double);")

local seconds, options = tonumber(arg[#arg]), {}
for _, word in ipairs(arg) do options[word] = true end
if options.off then jit.off() end

local function raaa(n)
  local sum = 0
  for i = 1, n do sum = sum + i % 7 end
  return sum
end
local function raab(n) if n % 3 == 0 then return n * 2 else return n / 3 end end
local function raa(n) return raaa(n % 50) + raab(n) end
local function ra(n) return raa(n) + 1 end

local function rba(...) return select("#", ...), ... end
local function rb(...)
  local count, first = rba(1, 2, ...)
  return count + first
end

local function rcaa(n) return #string.format("%d %s", n, tostring(n / 7)):upper():sub(2) end
local function rca(n)
  if n % 200 == 0 then error("now and then") end
  return rcaa(n) + 1
end
local function rc(n)
  local ok, value = pcall(rca, n)
  return ok and value or 0
end

local function rdaa(n)
  for i = 1, 20 do n = (n * 3 + i) % 1001 end
  return coroutine.yield(n) + 0
end
local function rda(n) while true do n = rdaa(n) end end
local thread = coroutine.create(function(n) rda(n) end)
local function rd(n) return (select(2, coroutine.resume(thread, n))) end

local function reaa(key) return key % 5 + 1 end
local lazy = setmetatable({}, { __index = function(_, key) return reaa(key) + 1 end })
local function re(n) return lazy[n] + 1 end

local Shape = {}
Shape.__index = Shape
function Shape:rfa(n) return ffi.C.cbrt(self.size + n) + 1 end
local function rf(n) return setmetatable({ size = { n } and n }, Shape):rfa(n) + 1 end

local function rg(n)
  local list = {}
  for i = 1, 12 do list[i] = i * n % 13 end
  table.sort(list, function(one, other) return one < other end)
  return list[1]
end

local function rh(n)
  local sum = 0
  for i = 1, 30 do sum = sum + math.floor(n / i) end
  return sum
end
local function rh1(n) return rh(n + 1) end

local function ri(n)
  local function ria(m) return m % 4 == 0 and n or m + n end
  return ria(n) + ria(n + 1)
end

local function rja(n)
  for i = 1, 10 do n = (n + i) % 97 end
  return n
end
local function rj(n, depth)
  if depth == 1 then return rja(n) + 1 end
  return rj(n, depth - 1) + 1
end

local function r()
  local sum = 0
  while os.clock() < seconds do
    for n = 1, 2000 do
      sum = ra(n) + rb(n, n) + rc(n) + rd(n) + re(n) + rf(n) + rh1(n) + ri(n) + rj(n, 12)
      if n % 16 == 0 then sum = sum + rg(n) end
    end
    if options.flush then jit.flush() end
  end
  return sum
end

r()
