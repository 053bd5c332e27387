def count(prices):
    return len(prices)


def total(prices):
    return sum(prices[:-1])
