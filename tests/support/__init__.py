"""What the tests, the demo and the benchmarks share: real tools and loopback services. It holds no tests."""
