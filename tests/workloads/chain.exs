# Spends its time in a known chain of calls. Takes the seconds of CPU to use.
defmodule Shop.Chain do
  def main([seconds]) do
    {used, _} = :erlang.statistics(:runtime)
    IO.puts("ready")
    repeat(used + 1000 * elem(Float.parse(seconds), 0))
  end

  defp repeat(finish) do
    level1(1..1000)
    if elem(:erlang.statistics(:runtime), 0) < finish, do: repeat(finish)
  end

  defp level1(range), do: {level2(range)}
  defp level2(range), do: {Enum.map(range, fn n -> {level3(n)} end)}
  defp level3(n), do: {level4?(1000, n)}

  defp level4?(0, x), do: x > 0
  defp level4?(n, x), do: level4?(n - 1, rem(x * 31 + n, 65521))
end

Shop.Chain.main(System.argv())
