#include <gtest/gtest.h>

#include "check/report/filter.h"
#include "check/report/formats.h"
#include "check/report/gather.h"

namespace softwarp::check {
namespace {

Finding race_at(uint32_t first, uint32_t second) {
  return {Kind::Race,
          "a race",
          "a fix",
          {{"write", "scan<int>", 40, {{"/my code/scan.cu", first}}},
           {"read", "scan<int>", 44, {{"/my code/scan.cu", second}}}}};
}

bool is_suppressed(std::string_view file) {
  return !Filter{.suppressions = parse_suppressions(file, "known.supp")}.admits(race_at(3, 8));
}

TEST(Journal, KeepsTheLastCountAndSurvivesACrash) {
  const std::string cut_short = journal_entry(2, race_at(5, 6)).substr(0, 30);
  const auto findings =
      read_journal(journal_entry(0, race_at(1, 2)) + journal_entry(1, race_at(3, 4)) +
                   journal_update(0, 0) + journal_update(1, 17) + cut_short)
          .findings;
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].count, 17U);
  EXPECT_EQ(findings[0].places[1].frames[0].line, 4U);
}

TEST(Merge, JoinsBothOrdersOfARace) {
  const auto findings = merge({race_at(3, 8), race_at(3, 9), race_at(8, 3)});
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(findings[0].count, 2U);
}

TEST(Suppressions, MatchKernelsFilesAndLines) {
  EXPECT_TRUE(is_suppressed("race:scan"));
  EXPECT_TRUE(is_suppressed("*:scan.cu:8"));
  EXPECT_TRUE(is_suppressed("\xef\xbb\xbf# 已知\r\n\r\nrace: my code/*.cu \r\n"));
  EXPECT_TRUE(is_suppressed("leak:other\t# one\rRace:scan  # known"));
  EXPECT_FALSE(is_suppressed("race:scan#1"));
  EXPECT_FALSE(is_suppressed("leak:scan\nrace:scan.cu:4\nrace:can.cu"));
}

TEST(Suppressions, NameABadLine) {
  try {
    parse_suppressions("race:a\nraces:b\n", "known.supp");
    FAIL();
  } catch (const std::runtime_error& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("known.supp:2: 'races'"));
  }
}

TEST(Text, NamesThePtxLineAndTheFlagWithoutLines) {
  const Finding finding{Kind::Misaligned, "bad \033[2J", "", {{"read", "copy", 52}}};
  const std::string text = as_text({{finding}, 0, 1}, false);
  EXPECT_NE(text.find("read at PTX line 52, in copy"), std::string::npos);
  EXPECT_NE(text.find("-lineinfo"), std::string::npos);
  EXPECT_EQ(text.find('\033'), std::string::npos);
}

TEST(Sarif, EncodesPaths) {
  EXPECT_NE(as_sarif({{race_at(3, 8)}}).find("file:///my%20code/scan.cu"), std::string::npos);
}

}  // namespace
}  // namespace softwarp::check
