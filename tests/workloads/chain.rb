# Spends the given seconds in a known chain of calls, which a method in C calls back.

class Chain
  def level4
    x = i = 1
    x = (x * 31 + i) % 1_000_003 while (i += 1) < 20_000
    x # the result
  end # of level4

  def level3
    level4 + 1
  end

  def level2
    level3 + 1
  end

  def level1
    level2 + 1
  end

  def self.main(seconds)
    chain = new
    finish = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + seconds
    while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < finish
      [1, 2, 3].sort_by { chain.level1 }
    end
  end
end

Chain.main(Float(ARGV.last))
