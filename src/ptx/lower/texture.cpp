// Texture and surface instructions. Each becomes one intrinsic, which takes an object's handle or
// the address of a reference.
#include "ir/intrinsic.h"
#include "ir/texture_form.h"
#include "ptx/lower/asynchronous/operands.h"
#include "ptx/lower/frame.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Intrinsic;
using ir::MipChoice;
using ir::TextureForm;

bool is_multisample(const Statement& s) {
  return s.opcode().find("2dms") != std::string_view::npos;
}

TextureForm take_geometry(Statement& s) {
  // The sample's number is read as one more axis.
  static constexpr TextureForm kForms[] = {{.axes = 1},
                                           {.axes = 2},
                                           {.axes = 3},
                                           {.axes = 1, .layered = 1},
                                           {.axes = 2, .layered = 1},
                                           {.axes = 3, .cube = 1},
                                           {.axes = 3, .layered = 1, .cube = 1},
                                           {.axes = 3},
                                           {.axes = 3, .layered = 1}};
  if (is_multisample(s) && s.name() != "tex") s.invalid("only tex reads multisample textures");
  return kForms[s.expect_one_of(
      {"1d", "2d", "3d", "a1d", "a2d", "cube", "acube", "2dms", "a2dms"})];
}

// The first `count` elements of a vector that may be padded to two or four. A layer's number comes
// first, and is an integer among floats.
void append(Statement& s, std::vector<Value>& values, const Operand& vector, size_t count,
            DataType type, bool has_layer = false) {
  if (!vector.is(OperandKind::Vector) && count == 1) return values.push_back(s.read(vector, type));
  if (!vector.is(OperandKind::Vector) || vector.count < count || vector.count > 4 ||
      vector.count == 3)
    s.invalid("the vector's size does not fit the geometry");
  if (!has_layer || type != DataType::F32) s.elements(vector, vector.count);
  for (size_t i = 0; i < vector.count; ++i) {
    const Operand& element = vector.elements()[i];
    const Value value = s.read_element(element, i == 0 && has_layer ? DataType::U32 : type);
    if (i < count) values.push_back(value);
  }
}

Value read_handle(Statement& s, const Operand& operand, Opaque type) {
  if (operand.is(OperandKind::Register)) return s.read(operand, DataType::U64);
  if (operand.is(OperandKind::Local) &&
      s.frame().function().locals[operand.index].size == sizeof(uint64_t)) {
    s.lack("a reference as a kernel's parameter, which CUDA's driver refuses too");
    return imm64(0);
  }
  const Opaque found = s.frame().opaque_type_of(operand);
  if (found != type && (found != Opaque::Sampler || type != Opaque::Texture))
    s.invalid("expected an object in a register, or a reference of the right type");
  return s.frame().address_of(s, operand);
}

// From [object] or [object, coordinates].
std::vector<Value> read_place(Statement& s, const Operand& place, TextureForm form,
                              DataType coordinate = DataType::S32) {
  if (!place.is(OperandKind::Address) || place.count == 0) s.invalid("expected [object, ...]");
  const std::span<const Operand> parts = place.elements();
  const bool is_surface = s.name().starts_with("su");
  const bool has_sampler = parts.size() == 3 && !is_surface && s.header().has_samplers;
  if (parts.size() != (form.axes == 0 ? 1 : has_sampler ? 3 : 2))
    s.invalid("wrong number of parts in [...]");
  s.check(parts[0].displacement == Displacement::None, "an object takes no offset");
  std::vector<Value> values{
      read_handle(s, parts[0], is_surface ? Opaque::Surface : Opaque::Texture)};
  if (has_sampler) s.lack("a sampler apart from its texture, which CUDA's driver refuses too");
  if (form.axes > 0)
    append(s, values, parts.back(), form.layered + form.axes, coordinate, form.layered);
  return values;
}

// The operands from `next` on are the optional offsets and depth. CUDA makes no textures of depths
// or of several samples. On the others a GPU ignores the depth, and reads zeros but for sample 0.
void sample(Statement& s, TextureForm form, std::vector<Value> operands, size_t next,
            DataType result) {
  std::optional<Value> sample_number;
  if (is_multisample(s)) {
    sample_number = operands[1];
    operands.erase(operands.begin() + 1);
    --form.axes;
  }
  if (next < s.operand_count() && s[next].is(OperandKind::Vector)) {
    if (form.cube) s.invalid("a cubemap takes no offsets");
    s.require(30, 43);
    form.has_offsets = 1;
    append(s, operands, s[next++], form.axes, DataType::S32);
  }
  if (next < s.operand_count()) {
    s.require(30, 43);
    s.check(!form.integer_coordinates && (form.axes < 3 || form.cube),
            "this geometry has no depth comparison");
    s.read(s[next], s[next].is(OperandKind::Float64) ? DataType::F32 : DataType::B32);
    ++next;
  }
  s.expect_operands(next);
  form.gives_halves = result == DataType::F16 || result == DataType::F16x2;
  std::vector<Value> texel =
      s.call(Intrinsic::sample_texture, std::move(operands), {.texture = form});
  if (sample_number) {
    for (Value& channel : texel)
      channel = s.select(s.eq(*sample_number, imm32(0)), channel, imm32(0));
  }
  if (result == DataType::F16x2) {
    const auto pack = [&](Value low, Value high) { return s.bit_or(low, s.shl(high, imm32(16))); };
    texel = {pack(texel[0], texel[1]), pack(texel[2], texel[3])};
  }
  const auto [target, is_resident] = s.split(s[0]);
  if (s[0].is(OperandKind::Pair)) s.require(60, 71);
  s.write_vector(target, result, texel);
  s.write_optional(is_resident, DataType::Pred, ir::imm_pred(true));  // there are no sparse arrays
}

TextureForm take_surface_form(Statement& s, DataType type) {
  const bool is_formatted = s.expect_one_of({"b", "p"}) == 1;
  if (is_formatted && (kind_of(type) != TypeKind::Bits || bits_of(type) < 32 ||
                       s.name() == "suld" || (type != DataType::B32 && s.name() != "sured"))) {
    s.invalid("a formatted access does not take this type");
  }
  TextureForm form = take_geometry(s);
  form.formatted = is_formatted;
  if (form.cube) s.invalid("the faces of a cubemap surface are layers");
  if (s.name() == "suld") s.take_one_of({"ca", "cg", "cs", "cv"});
  if (s.name() == "sust") s.take_one_of({"wb", "cg", "cs", "wt"});
  form.boundary = static_cast<ir::Boundary>(s.expect_one_of({"trap", "clamp", "zero"}));
  const uint32_t elements = s.take_vector_size();
  if (elements > 4 || elements * bytes_of(type) > 16) s.invalid("the vector is too long");
  s.expect_operands(2);
  const Operand& data = s[s.name() == "suld" ? 0 : 1];
  const bool is_implied = elements == 1 && s.name() != "sured" &&
                          (data.count == 2 || data.count == 4) && data.is(OperandKind::Vector);
  if (is_implied) s.lack("a vector without .v2 or .v4");
  form.element_size = bytes_of(type);
  form.elements = is_implied ? data.count : elements;
  return form;
}

DataType take_surface_type(Statement& s) {
  return s.type({DataType::B8, DataType::B16, DataType::B32, DataType::B64});
}

ir::TextureQuery take_query(Statement& s, bool has_level) {
  if (const auto size = s.take_one_of({"width", "height", "depth"}))
    return static_cast<ir::TextureQuery>(*size);
  if (s.has("array_size") || s.has("num_samples") || s.has("num_mipmap_levels")) s.require(20, 41);
  if (s.has("memory_layout")) s.require(20, 42);
  s.check(!has_level, "a level has only a width, a height and a depth");
  if (s.name() == "suq") {
    s.expect_one_of({"array_size", "channel_data_type", "channel_order", "memory_layout"});
  } else {
    s.expect_one_of({"array_size", "num_mipmap_levels", "num_samples", "channel_data_type",
                     "channel_order", "normalized_coords", "force_unnormalized_coords",
                     "filter_mode", "addr_mode_0", "addr_mode_1", "addr_mode_2"});
  }
  s.lack("a query that CUDA's driver refuses too; only width, height and depth work");
  return {};
}

}  // namespace

void lower_tex(Statement& s) {
  const auto mip = static_cast<MipChoice>(s.take_one_of({"base", "level", "grad"}).value_or(0));
  TextureForm form = take_geometry(s);
  const DataType result =
      s.type({DataType::U32, DataType::S32, DataType::F32, DataType::F16, DataType::F16x2});
  s.expect(result == DataType::F16x2 ? "v2" : "v4");
  if (result == DataType::F16 || result == DataType::F16x2) s.require(53, 42);
  const DataType coordinate = s.type({DataType::S32, DataType::F32});
  form.integer_coordinates = coordinate == DataType::S32;
  if (form.cube && form.integer_coordinates) s.invalid("a cubemap takes .f32 coordinates");
  if (mip == MipChoice::Gradient && form.integer_coordinates)
    s.lack("gradients with integer coordinates");
  form.mip = mip;
  s.take("uni");

  std::vector<Value> operands = read_place(s, s[1], form, coordinate);
  size_t next = 2;
  if (mip == MipChoice::Level) operands.push_back(s.read(s[next++], coordinate));
  if (mip == MipChoice::Gradient) {
    append(s, operands, s[next++], form.axes, DataType::F32);
    append(s, operands, s[next++], form.axes, DataType::F32);
  }
  sample(s, form, std::move(operands), next, result);
}

void lower_tld4(Statement& s) {
  TextureForm form = take_geometry(s);
  if (form.axes != 2 && !form.cube) s.invalid("only two dimensions and cubemaps can be gathered");
  form.gathers = 1;
  form.gathered_channel = s.expect_one_of({"r", "g", "b", "a"});
  s.expect("v4");
  const DataType result = s.type({DataType::U32, DataType::S32, DataType::F32});
  s.type({DataType::F32});
  sample(s, form, read_place(s, s[1], form, DataType::F32), 2, result);
}

void lower_texture_query(Statement& s) {
  const bool has_level = s.name() == "txq" && s.take("level");
  TextureForm form;
  form.query = take_query(s, has_level);
  s.type({DataType::B32});
  s.expect_operands(has_level ? 3 : 2);
  std::vector<Value> operands = read_place(s, s[1], form);
  operands.push_back(has_level ? s.read(s[2], DataType::S32) : imm32(0));
  s.write(s[0], DataType::B32,
          s.call(Intrinsic::query_texture, std::move(operands), {.texture = form})[0]);
}

void lower_istypep(Statement& s) {
  const size_t type = s.expect_one_of({"texref", "surfref", "samplerref"});
  s.expect_operands(2);
  const Value handle = s.read(s[1], DataType::U64);
  if (type == 2) return s.write_predicate(s[0], ir::imm_pred(false));  // no kernel with one runs
  const auto query =
      type == 0 ? ir::TextureQuery::IsTextureReference : ir::TextureQuery::IsSurfaceReference;
  const Value answer =
      s.call(Intrinsic::query_texture, {handle, imm32(0)}, {.texture = {.query = query}})[0];
  s.write_predicate(s[0], s.ne(answer, imm32(0)));
}

void lower_suld(Statement& s) {
  const DataType type = take_surface_type(s);
  const TextureForm form = take_surface_form(s, type);
  const std::vector<Value> values =
      s.call(Intrinsic::load_surface, read_place(s, s[1], form), {.texture = form});
  s.write_vector(s[0], type, values, Fit::Wider);
}

void lower_sust(Statement& s) {
  const DataType type = take_surface_type(s);
  const TextureForm form = take_surface_form(s, type);
  std::vector<Value> operands = read_place(s, s[0], form);
  for (const Value value : s.read_vector(s[1], form.elements, type, Fit::Wider)) {
    operands.push_back(value);
  }
  s.call(Intrinsic::store_surface, std::move(operands), {.texture = form});
}

void lower_sured(Statement& s) {
  // In the order of ir::Combine.
  const auto combine =
      static_cast<ir::Combine>(s.expect_one_of({"add", "min", "max", "and", "or"}));
  const DataType type = s.type(
      {DataType::U32, DataType::S32, DataType::B32, DataType::U64, DataType::S64, DataType::B64});
  const bool is_untyped = kind_of(type) == TypeKind::Bits;
  const bool picks = combine == ir::Combine::Min || combine == ir::Combine::Max;
  s.check((s.has("p") || is_untyped == (combine >= ir::Combine::And)) &&
              (picks || bits_of(type) == 32 || type == DataType::U64),
          "the operation does not take this type");
  if (picks && bits_of(type) == 64) s.require(50, 81);
  const TextureForm form = take_surface_form(s, type);
  if (form.elements != 1) s.invalid("a reduction takes no vector");
  std::vector<Value> operands = read_place(s, s[0], form);
  operands.push_back(s.read(s[1], type, Fit::Wider));
  s.call(Intrinsic::reduce_surface, std::move(operands),
         {.texture = form, .element = element_in_memory(type)});
  s.last().combine = combine;
  s.last().order = ir::Order::Relaxed;
}

}  // namespace softwarp::ptx::lower
