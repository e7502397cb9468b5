// Passes that give clang's IR the meaning that nvcc gives the same source. They run before the
// optimiser, and report errors through the module's context.
#pragma once

#include <string>

namespace llvm {
class Module;
}

namespace softwarp::compiler {

// device_symbols.cpp

// Turns the prelude's annotations, such as that of __maxnreg__, into attributes of kernels.
void apply_annotations(llvm::Module& module);
// Clang lists what only host code names, which makes nvlink take such kernels for functions.
void drop_host_references(llvm::Module& module);
// With -rdc, clang renames a static variable when host code names it, and misses the kernels that
// came earlier in the file.
void merge_renamed_statics(llvm::Module& module);
void mark_managed_variables(llvm::Module& module);
// Makes each texture or surface reference a variable, in which the host stores an object's handle.
void hold_objects_in_references(llvm::Module& module);
// Programs cast dynamic shared memory to any type, since nvcc aligns it to 16 bytes.
void align_dynamic_shared(llvm::Module& module);
// The tables of abstract classes name functions of the C++ library, which the device lacks.
void define_missing_virtuals(llvm::Module& module);
// Without separate compilation, other files can use only kernels and variables.
void internalize_functions(llvm::Module& module);

// device_memory.cpp

// Clang makes atomicAdd and its kin sequentially consistent across the system. In CUDA they order
// nothing, and their scope is the device.
void relax_classic_atomics(llvm::Module& module);
// Has data behind a __restrict__ parameter read again after a barrier.
void share_restricted_pointers(llvm::Module& module);

// device_calls.cpp

// Makes the <<<>>> of device code call the runtime as nvcc's does. Clang uses an older pair of
// functions, with which a GPU drops launches into the tail and fire-and-forget streams.
void adapt_device_launches(llvm::Module& module);
// Gives libdevice's functions to the calls that clang makes of __builtin_sin and its kin.
void call_libdevice(llvm::Module& module, const std::string& libdevice_file);
// Puts the text of each "C" operand of an asm statement into the statement. This one runs after the
// optimiser.
void inline_string_operands(llvm::Module& module);

// source_lines.cpp

// LLVM's PTX does not say where code was inlined. So with -lineinfo, what comes from the toolkit's
// headers gets the user's line that called it. This one runs after the optimiser too.
void name_callers_of_headers(llvm::Module& module);

// host_symbols.cpp

// Gives a kernel's host function nvcc's name, by which g++'s objects know it.
void name_stubs_as_kernels(llvm::Module& module);
// Constructors of global objects may launch kernels, so those are registered first.
void register_first(llvm::Module& module);
// The host's half of hold_objects_in_references.
void register_references(llvm::Module& module, bool is_relocatable);
// Each file has its own copy of a kernel template's instance, and must launch that one.
void internalize_template_stubs(llvm::Module& module);
// Keeps a shared library's kernels and variables from being taken for another's of the same name.
void protect_device_entities(llvm::Module& module);

// managed_variables.cpp

// Makes host code reach each __managed__ variable through a pointer, which the runtime sets.
void redirect_managed_variables(llvm::Module& module);

}  // namespace softwarp::compiler
