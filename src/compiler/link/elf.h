// LLVM's reader of ELF files, for the host's objects and for cubins.
#pragma once

#include <llvm/Object/ELF.h>

#include <string>

#include "compiler/error.h"

namespace softwarp::compiler {

using Elf = llvm::object::ELF64LEFile;

// Throws Error, with the name of the file.
template <class T>
T checked(llvm::Expected<T> result, const std::string& file) {
  if (!result) throw Error(file + ": " + llvm::toString(result.takeError()));
  return std::move(*result);
}

}  // namespace softwarp::compiler
