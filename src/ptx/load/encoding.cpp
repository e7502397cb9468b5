#include "ptx/load/encoding.h"

#include <cstring>
#include <stdexcept>
#include <type_traits>

namespace softwarp::ptx {
namespace {

template <class T>
concept Plain = std::is_trivially_copyable_v<T>;

// Gives `visit` each member. The bindings stop the build when a type gets another.
template <class T>
void visit_members(T& object, auto visit) {
  using Type = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Type, Symbol>) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q] = object;
    visit(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q);
  } else if constexpr (std::is_same_v<Type, Outline>) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l] = object;
    visit(a, b, c, d, e, f, g, h, i, j, k, l);
  } else if constexpr (std::is_same_v<Type, Module>) {
    auto& [name, options, is_assembled, may_contract, max_registers, a, b, c, d, e, f, by_name] =
        object;
    visit(a, b, c, d, e, f);
  } else {
    auto& [a, b] = object;
    visit(a, b);
  }
}

template <class T>
void encode(std::string& bytes, const T& object) {
  if constexpr (Plain<T>) {
    bytes.append(reinterpret_cast<const char*>(&object), sizeof object);
  } else if constexpr (requires { typename T::value_type; }) {
    using Element = T::value_type;
    encode(bytes, static_cast<uint32_t>(object.size()));
    if constexpr (Plain<Element> && std::ranges::contiguous_range<T>) {
      bytes.append(reinterpret_cast<const char*>(object.data()), object.size() * sizeof(Element));
    } else {
      for (const Element& element : object) encode(bytes, element);
    }
  } else {
    visit_members(object, [&](const auto&... members) { (encode(bytes, members), ...); });
  }
}

void take(std::string_view& bytes, void* to, size_t size) {
  if (size > bytes.size()) throw std::logic_error("a module's index ends early");
  if (size != 0) std::memcpy(to, bytes.data(), size);
  bytes.remove_prefix(size);
}

template <class T>
void decode(std::string_view& bytes, T& object) {
  if constexpr (Plain<T>) {
    take(bytes, &object, sizeof object);
  } else if constexpr (requires { typename T::value_type; }) {
    uint32_t count = 0;
    decode(bytes, count);
    if constexpr (requires { typename T::key_type; }) {
      for (typename T::key_type key{}; count-- > 0; decode(bytes, object[key])) decode(bytes, key);
    } else if constexpr (Plain<typename T::value_type>) {
      object.resize(count);
      take(bytes, object.data(), count * sizeof object[0]);
    } else {
      object.resize(count);
      for (auto& element : object) decode(bytes, element);
    }
  } else {
    visit_members(object, [&](auto&... members) { (decode(bytes, members), ...); });
  }
}

}  // namespace

std::string encode_index(const Module& module) {
  std::string bytes;
  encode(bytes, module);
  return bytes;
}

void decode_index(std::string_view bytes, Module& module) { decode(bytes, module); }

}  // namespace softwarp::ptx
