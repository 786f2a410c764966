"""The other learners behind one interface. `benchmarks.peers` names them and sets them up."""
