// Data movement, memory, synchronisation and control flow.
