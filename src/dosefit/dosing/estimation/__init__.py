"""From fasting readings and the insulin behind them to a posterior, and from that to a dose."""
