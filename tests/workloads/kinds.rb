# Spends the given seconds below each kind of frame, and prints Ruby's own backtrace of each.
require "json"

SECONDS = Float(ARGV.last)
TRACES = []

def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin
  TRACES << caller_locations(1).map { |frame| [frame.label, frame.lineno] }.reverse
  finish = now + SECONDS
  i = 0
  i += 1 while i % 10_000 != 0 || now < finish
end

module Outer
  module Mixin
    def mixed = spin
  end

  class Shape
    include Mixin

    def self.build = new

    def initialize
      [1].sort_by do
        { a: 1 }.each_pair { mixed }
      end
    end

    def größe
      "a" =~ /a/
      spin
    end

    def <<(_other) = spin

    define_method(:defined) { spin }

    spin
  end
end

shape = Outer::Shape.build
shape.größe
shape << 1
shape.defined
Class.new { def anonymous = spin }.new.anonymous

def in_fiber = spin
def in_thread = spin
def in_enumerator = spin

Fiber.new { in_fiber }.resume
Thread.new { in_thread }.join
Enumerator.new { |out| out << in_enumerator }.next
puts JSON.generate(TRACES)
