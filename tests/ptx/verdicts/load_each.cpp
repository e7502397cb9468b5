// Loads the modules on standard input, which zero bytes part, and prints a line for each: its log.
#include <iostream>
#include <string>

#include "ptx/program.h"

int main() {
  std::ios::sync_with_stdio(false);
  for (std::string text; std::getline(std::cin, text, '\0'); std::cout << '\n') {
    try {
      const softwarp::ptx::Program program({{.text = text}});
    } catch (const softwarp::ptx::Error& error) {
      std::cout << error.what();
    }
  }
}
