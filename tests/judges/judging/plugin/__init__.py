"""The parts of `plugin-judge`, which makes a client compact with the plugin installed."""
