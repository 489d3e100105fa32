-- Functions that are too short to have a snapshot, reached in every way. Each is the only one to
-- call some function of the maths library, and is named after it. The argument is the seconds.
local ffi = require("ffi")
ffi.cdef("double cbrt(double), erf(double); typedef struct { double x; } point;")

local sin = math.sin
local function in_sin(x) return sin(x) + 1 end
function in_cos(x) return math.cos(x) * 3 end
local module = {}
function module.in_tan(x) return math.tan(x) + in_sin(x) end
local function in_cbrt(x) return ffi.C.cbrt(x) + 1 end

local Class = {}
Class.__index = Class
function Class:in_atan(x) return math.atan(x + self.offset) + 1 end
function Class.__add(self, x) return math.asin(1 / (x + self.offset)) + 1 end
local object = setmetatable({ offset = 1 }, Class)

local function in_acos(x) return math.acos(1 / x) + 1 end
local function apply(passed, x) return passed(x) + 1 end
local function in_sinh(x) return math.sinh(1 / x) + 1 end
local function forward(x) return in_sinh(x + 1) end
local function in_cosh(x) return math.cosh(1 / x) + 1 end
local function in_tanh(x, ...) return math.tanh(1 / x) + select("#", ...) end
local function make(n) return function(x) return math.log10(x + n) + 1 end end
local closures = { make(1), make(2), make(3), make(4) }
local point = ffi.metatype("point", { __mul = function(p, x) return ffi.C.erf(p.x / x) + 1 end })(1)

local function slow(x) return x / 3 / 5 / 7 / 9 / 11 / 13 end
local function quick(x) return x + 1 end

local function plain()
  local sum = 0
  for i = 1, 1e4 do sum = sum + in_cos(i) + module.in_tan(i) + in_cbrt(i) + object:in_atan(i) end
  return sum
end

local function indirect()
  local sum = 0
  for i = 1, 1e4 do
    sum = sum + (object + i) + apply(in_acos, i) + forward(i) + in_tanh(i, i)
    if i % 3 == 0 then sum = sum + select(2, pcall(in_cosh, i)) end
    for _, closure in ipairs(closures) do sum = sum + closure(i) end
  end
  return sum
end

local function foreign()
  local sum = 0
  for i = 1, 1e4 do sum = sum + point * i end
  return sum
end

local function arithmetic()
  local sum = 0
  for _ = 1, 2e4 do sum = slow(quick(sum)) end
  return sum
end

while os.clock() < tonumber(arg[#arg]) do
  plain()
  indirect()
  foreign()
  arithmetic()
end
