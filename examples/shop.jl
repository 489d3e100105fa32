using Unspool

sell(item, count) = @probe shop sold item count

for order in 1:600
    sell("tea", order)
    sleep(0.1)
end
