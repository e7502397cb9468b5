#include "binary/fatbin.h"

#include <gtest/gtest.h>

#include <cstring>

#include "binary/choice.h"
#include "binary/container.h"

namespace softwarp::binary {
namespace {

const std::string kText = ".version 8.4\n.target sm_90a\n" + std::string(500, '\n');

std::string packed(Compression compression) {
  const Image image{.target = {90, arch::Suffix::specific},
                    .version = {8, 4},
                    .name = "a b.cu",
                    .options = "--fmad false",
                    .compression = compression,
                    .payload = kText};
  return write_fatbin({&image, 1});
}

std::string chosen(std::initializer_list<std::string_view> names, const Loader& loader) {
  std::vector<Image> images;
  for (const std::string_view name : names)
    images.push_back({.kind = name.starts_with("sm") ? ImageKind::cubin : ImageKind::ptx,
                      .target = arch::known_target(name),
                      .version = {8, 4}});
  const Choice choice = choose_image(images, loader);
  if (choice.refusal == Refusal::none) return choice.image->target_name();
  return choice.refusal == Refusal::no_image ? "none" : "too new";
}

TEST(Fatbin, ReadsWhatItWrote) {
  for (const auto compression : {Compression::none, Compression::lz4, Compression::zstd}) {
    const std::string bytes = packed(compression);
    EXPECT_EQ(fatbin_at(bytes.data()).size(), bytes.size());
    EXPECT_EQ(bytes.size() < kText.size(), compression != Compression::none);
    const Image image = read_fatbin(bytes).at(0);
    EXPECT_EQ(image.target_name(), "compute_90a");
    EXPECT_EQ(image.version, (arch::Version{8, 4}));
    EXPECT_EQ(image.name, "a b.cu");
    EXPECT_EQ(image.options, "--fmad false");
    EXPECT_EQ(unpack(image), kText);
  }
}

TEST(Fatbin, SplitsASection) {
  const std::string bytes = packed(Compression::lz4);
  EXPECT_EQ(split_fatbins(bytes + std::string(24, '\0') + bytes).size(), 2U);
  EXPECT_THROW(split_fatbins(bytes + "rubbish"), FormatError);
}

TEST(Fatbin, RefusesEveryTruncation) {
  const std::string bytes = packed(Compression::zstd);
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THROW(read_fatbin(bytes.substr(0, size)), FormatError) << size;
}

TEST(Fatbin, RefusesAFalseSize) {
  constexpr std::size_t kSizeField = 16 + 56;
  for (const auto compression : {Compression::lz4, Compression::zstd})
    for (const std::uint64_t size : {std::uint64_t{9}, std::uint64_t{1} << 29, ~std::uint64_t{0}}) {
      std::string bytes = packed(compression);
      std::memcpy(&bytes[kSizeField], &size, sizeof size);
      EXPECT_THROW(unpack(read_fatbin(bytes).at(0)), FormatError);
    }
}

TEST(Choice, FollowsTheDriver) {
  const Loader h100{90, {9, 0}};
  EXPECT_EQ(chosen({"compute_90a", "sm_90"}, h100), "sm_90");
  EXPECT_EQ(chosen({"sm_90a", "sm_90"}, h100), "sm_90a");
  EXPECT_EQ(chosen({"compute_80", "compute_100", "compute_89", "sm_89"}, h100), "compute_89");
  EXPECT_EQ(chosen({"sm_80", "compute_100"}, h100), "none");
  EXPECT_EQ(chosen({"sm_80", "sm_86", "sm_89"}, {87, {9, 0}}), "sm_86");
  EXPECT_EQ(chosen({"sm_90", "compute_75"}, {90, {9, 0}, true}), "compute_75");
  EXPECT_EQ(chosen({"compute_90"}, {90, {8, 2}}), "too new");
  EXPECT_EQ(chosen({"compute_90", "sm_90"}, {90, {8, 2}}), "sm_90");
}

TEST(Container, KnowsPtxAsUsersSaveIt) {
  const char* text = "\xef\xbb\xbf// 注释\r\n/* a */.version 7.0\r\n.target sm_80, debug\r\n";
  EXPECT_EQ(find_units(text).at(0).images.at(0).target_name(), "compute_80");
  EXPECT_THROW(find_units("/* .version 7.0"), FormatError);
}

}  // namespace
}  // namespace softwarp::binary
