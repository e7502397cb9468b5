// Each thread hashes a word of a text, byte by byte, and probes a table with open addressing.
__global__ void lookup(GLOBAL const unsigned char* text, GLOBAL const int* starts,
                       GLOBAL const unsigned* keys, GLOBAL const int* values, GLOBAL int* tokens,
                       unsigned slots, int words) {
  int word = THREAD_X;
  if (word >= words) return;

  unsigned hash = 2166136261u;  // FNV-1a
  for (int i = starts[word]; i < starts[word + 1]; ++i) hash = (hash ^ text[i]) * 16777619u;
  int token = 0;
  for (unsigned slot = hash % slots; keys[slot] != 0; slot = (slot + 1) % slots)
    if (keys[slot] == hash) {
      token = values[slot];
      break;
    }
  tokens[word] = token;
}
EXPORT(lookup)
