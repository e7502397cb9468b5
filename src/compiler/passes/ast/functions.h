// Passes over the declarations of functions, which give them nvcc's rules for execution spaces.
#pragma once

namespace clang {
class FunctionDecl;
class Sema;
}  // namespace clang

namespace softwarp::compiler {

// With nvcc, the declarations of a function share their execution spaces, where clang sees
// overloads. This runs on each new declaration, before clang looks for the earlier ones.
void merge_execution_spaces(clang::Sema& sema, clang::FunctionDecl& function, bool is_definition);

// nvcc ignores the execution space of a member that is defaulted in its class, unless it is
// virtual.
void ignore_space_of_defaulted(clang::FunctionDecl& function);

// The toolkit declares cudaMalloc<T> and three more templates a second time, for the device, and
// never defines those. They would make the address of the host's ambiguous.
void drop_undefined_device_twins(clang::Sema& sema);

// On the host's pass, nvcc does not instantiate __device__ functions, which may be valid only where
// __CUDA_ARCH__ is defined. This runs as an instantiation begins.
void skip_device_body(clang::FunctionDecl& instance);

// Fills in an instance of the prelude's __softwarp_closure_kind<T>(), on which the traits of
// extended lambdas rest. Leaves other functions alone.
void answer_closure_query(clang::Sema& sema, clang::FunctionDecl& instance);

}  // namespace softwarp::compiler
