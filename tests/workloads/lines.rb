# Each line of the loop is the only one to reach the C function that its comment names.

def work(rounds)
  sum = i = 1
  while (i += 1) < rounds
    text = "#{text.nil?} " # rb_str_concat_literals
    sum = (sum * 31 + i) % 1_000_003 + i # rb_yjit_fix_mod_fix
    list = [i, sum] # rb_ec_ary_new_from_values
    count = list.size
    count += 1 while count < 60 # calls nothing
  end
end

work(10_000) while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < Float(ARGV.last)
