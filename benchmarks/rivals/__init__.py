"""The other learners behind one interface. `peers.py` names them and sets them up."""
