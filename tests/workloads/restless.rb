# Calls and returns all the time, and each method determines its callers: the stack of `a3_2` is
# a3_0, a3_1, a3_2. The families differ in how they call, and in how large their frames are.

CALLS = [
  "NEXT(x)",
  "send(:NEXT, x)",
  "[x].each { |y| NEXT(y) }",
  "pass(x) { |y| NEXT(y) }",
  "begin; x.to_s; ensure; NEXT(x); end",
  "catch(:out) { throw :out, NEXT(x) }",
  "'ab' =~ /b/; NEXT(x)",
  "keep = proc { NEXT(x) }; keep.call",
].freeze

class Restless
  def pass(x) = yield(x)

  def self.write(family)
    4.times do |level|
      call = level < 3 ? CALLS[family].sub("NEXT", "a#{family}_#{level + 1}") : "x.hash"
      locals = Array.new((family + level) % 3) { |n| "v#{n} = x; " }.join
      class_eval("def a#{family}_#{level}(x); #{locals}#{call}; x; end", "family#{family}.rb")
    end
  end

  def round
    i = 0
    while (i += 1) < 2000
      a0_0(i); a1_0(i); a2_0(i); a3_0(i); a4_0(i); a5_0(i); a6_0(i); a7_0(i)
    end
  end
end

# With "churn", the methods are written anew and the heap is compacted, so addresses are reused.
CALLS.each_index { |family| Restless.write(family) }
finish = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + Float(ARGV.last)
while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < finish
  Restless.new.round
  next unless ARGV.include?("churn")

  CALLS.each_index.to_a.shuffle.each { |family| Restless.write(family) }
  rand(4).zero? ? GC.compact : GC.start
end
