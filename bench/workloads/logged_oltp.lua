-- sysbench's oltp_read_only, which also appends the start and end of each transaction to a file:
-- two timespecs of CLOCK_MONOTONIC.
require("oltp_read_only")
local ffi = require("ffi")

ffi.cdef([[
int clock_gettime(int clock, long *time);
int fileno(void *file);
long write(int descriptor, const void *bytes, size_t size);
]])
local CLOCK_MONOTONIC = 1

sysbench.cmdline.options.transaction_log = {"The file for the times of transactions", ""}

local transaction = event
local times = ffi.new("long[4]")
local log

function event()
   log = log or assert(io.open(sysbench.opt.transaction_log, "ab"))
   ffi.C.clock_gettime(CLOCK_MONOTONIC, times)
   transaction()
   ffi.C.clock_gettime(CLOCK_MONOTONIC, times + 2)
   assert(ffi.C.write(ffi.C.fileno(log), times, ffi.sizeof(times)) == ffi.sizeof(times))
end
