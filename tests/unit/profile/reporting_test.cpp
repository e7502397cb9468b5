#include <gtest/gtest.h>
#include <pty.h>
#include <unistd.h>

#include "profile/nsight/text.h"
#include "profile/progress.h"
#include "profile/report/report.h"
#include "support/file.h"
#include "support/scratch_folder.h"

namespace softwarp::profile {
namespace {

std::string spool_of_two_launches() {
  Measurement measurement;
  measurement.shape.resources.threads = 32;
  const std::string launch = frame({RecordKind::Event, 0, encode(Event{EventKind::Kernel})});
  return frame({RecordKind::Kernel, 0, encode(KernelInfo{"_Z5saxpyPf"})}) +
         frame({RecordKind::Measurement, 0, encode(measurement)}) + launch + launch;
}

TEST(Spool, AProcessKilledWhileWritingLosesOnlyItsLastRecord) {
  const std::string whole = spool_of_two_launches();
  for (size_t size = 0; size <= whole.size(); ++size) {
    Report report(arch::find_gpu("h100"), "a.out");
    report.add_file(1, whole.substr(0, size));
    report.finish();
    EXPECT_EQ(report.launches == 2, size == whole.size());
    if (size + 1 == whole.size()) EXPECT_EQ(report.kernels.at(0).kernel->name, "saxpy");
  }
}

TEST(LibraryCalls, AreEstimatedByTheirArithmeticOrTheirBytes) {
  const auto call = [](uint32_t name, uint64_t bytes, uint64_t operations) {
    return frame(
        {RecordKind::Event, 0,
         encode(Event{
             .kind = EventKind::Library, .name = name, .bytes = bytes, .operations = operations})});
  };
  const std::string axpy = call(0, 3'000'000'000, 500'000'000);
  Report report(arch::find_gpu("h100"), "a.out");
  report.add_file(1, frame({RecordKind::Name, 0, "cublasSaxpy"}) +
                         frame({RecordKind::Name, 0, "cublasSgemm"}) + axpy + axpy +
                         call(1, 1'000'000'000, 2'000'000'000'000));
  report.finish();
  ASSERT_EQ(report.library_calls.size(), 2);
  const LibraryTotal& products = report.library_calls[0];
  const LibraryTotal& sums = report.library_calls[1];
  EXPECT_EQ(products.longest.bound, Resource::Fp32);
  EXPECT_NEAR(products.ns, 40e6, 4e6);  // at 50 TFLOP/s
  EXPECT_EQ(sums.longest.bound, Resource::Dram);
  EXPECT_EQ(sums.calls, 2);
  EXPECT_NEAR(sums.ns, 2e6, 0.2e6);  // at 3 TB/s
  EXPECT_NE(summary_text(report).find("cublasSgemm"), std::string::npos);
}

TEST(Json, StaysSmallWhenEveryLaunchHasManyLines) {
  constexpr uint32_t kLines = 4000;
  KernelInfo kernel{"long_kernel"};
  Measurement measurement;
  measurement.shape.resources.threads = 32;
  for (uint32_t line = 0; line < kLines; ++line) {
    kernel.places.push_back({"", line});
    measurement.lines.emplace_back(LineCounts{line}).counts[Counter::Instructions] = 1;
  }
  std::string spool = frame({RecordKind::Kernel, 0, encode(kernel)}) +
                      frame({RecordKind::Measurement, 0, encode(measurement)});
  for (int i = 0; i < 1000; ++i) {
    spool += frame({RecordKind::Event, 0, encode(Event{EventKind::Kernel})});
  }
  Reports reports;
  reports.push_back(std::make_unique<Report>(arch::find_gpu("h100"), "a.out"));
  reports[0]->add_file(1, spool);
  reports[0]->finish();
  const ScratchFolder folder("softwarp-test");
  write_json(reports, folder.path() + "/report.json");
  const MappedFile json(folder.path() + "/report.json");
  EXPECT_LT(json.bytes().size(), 65U << 20);
  EXPECT_NE(json.bytes().rfind(R"({"id":999,)"), std::string_view::npos);
}

TEST(Nsight, NamesAndNumbersAreWrittenAsItsToolsDo) {
  EXPECT_EQ(nsight::kernel_name("_Z5scaleILi2EEvPKfPPjRKy"),
            "void scale<2>(const float *, unsigned int **, const unsigned long long &)");
  EXPECT_EQ(nsight::kernel_name("plain"), "plain");
  EXPECT_EQ(nsight::grouped(1234567.891, 2), "1,234,567.89");
  EXPECT_EQ(nsight::grouped(999, 0), "999");
  EXPECT_EQ(nsight::csv_line({"a", "b, \"c\""}, false), "a,\"b, \"\"c\"\"\"\n");
}

std::string progress_on(int writer, int reader) {
  Progress progress(writer, 0);
  Progress::Launch launch = progress.begin("saxpy", 200);
  progress.update(launch, 50);
  progress.end(launch);
  EXPECT_EQ(write(writer, "$", 1), 1);
  std::string text;
  for (char c = 0; read(reader, &c, 1) == 1 && c != '$';) text += c;
  close(writer);
  close(reader);
  return text;
}

TEST(Progress, ShowsOnATerminalOnly) {
  std::array<int, 2> ends{};
  ASSERT_EQ(openpty(ends.data(), &ends[1], nullptr, nullptr, nullptr), 0);
  const std::string shown = progress_on(ends[1], ends[0]);
  EXPECT_NE(shown.find("saxpy: 25% of 200 blocks"), std::string::npos);
  EXPECT_TRUE(shown.ends_with("\r\033[K"));
  ASSERT_EQ(pipe(ends.data()), 0);
  EXPECT_EQ(progress_on(ends[1], ends[0]), "");
}

}  // namespace
}  // namespace softwarp::profile
