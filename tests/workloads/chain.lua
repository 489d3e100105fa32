-- Spends its time in level1 -> level2 -> level3 -> level4, under a callback from the C library.
local ffi = require("ffi")
ffi.cdef("void qsort(void *, size_t, size_t, int (*)(const void *, const void *));")

local seconds = tonumber(arg[#arg])

local function level4(n)
  local sum = 0
  for i = 1, n do sum = sum + i % 7 * math.sqrt(i) end
  return sum
end

local function level3(n) return level4(n) + 1 end

local function level2(n) return level3(n) + 1 end

local function level1()
  while os.clock() < seconds do level2(20000) end
end

local function compare()
  level1()
  return 0
end

local function run()
  ffi.C.qsort(ffi.new("int[2]"), 2, 4, compare)
end

run() -- not a tail call, so the chunk keeps its frame
