// How the prelude and the passes over the AST leave word for the passes over the IR.
#pragma once

namespace softwarp::compiler {

// The section of __managed__ variables.
inline constexpr const char* kManagedSection = "softwarp.managed";

// The annotation of a __shared__ variable in disguise. None may reach the IR.
inline constexpr const char* kDisguisedShared = "softwarp.shared";

}  // namespace softwarp::compiler
