-- Runs the disassembler and the bytecode lister that come with LuaJIT, for some seconds.
local lister, disassembler = require("jit.bc"), require("jit.dis_x86")

local code = assert(io.open("/proc/self/exe", "rb")):read("*a")
local source = assert(package.searchpath("jit.dump", package.path))
local nowhere = { write = function() end, flush = function() end }

local at = 0
while os.clock() < tonumber(arg[#arg]) do
  -- It gives up on some bytes that are no instructions.
  pcall(disassembler.disass64, code:sub(65536 + at, 69632 + at), at, nowhere.write)
  lister.dump(assert(loadfile(source)), nowhere, true)
  at = (at + 4096) % 262144
end
