AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: nixie delivers SQS messages to web services, and keeps the ones that a retry cannot fix.

Parameters:
  Architecture:
    Description: Must match the build.
    Type: String
    AllowedValues: [arm64, x86_64]
    Default: arm64
  SecretPrefix:
    Description: The send function may read the secrets whose names start with this.
    Type: String
    AllowedPattern: "[A-Za-z0-9/_+=.@-]+"
    Default: nixie/
  ReturnQueueArns:
    Description: Comma-separated ARNs, wildcards allowed, of the queues that messages may be returned or routed to.
    Type: String
    Default: ""
  ReturnTopicArns:
    Description: Comma-separated ARNs, wildcards allowed, of the SNS topics that messages may be returned or routed to.
    Type: String
    Default: ""
  ReturnFunctionArns:
    Description: Comma-separated ARNs, wildcards allowed, of the Lambda functions that messages may be returned or routed to.
    Type: String
    Default: ""
  SenderSourceArns:
    Description: Comma-separated ARNs of the SNS topics and EventBridge rules that may send messages.
    Type: String
    Default: ""
  SenderPrincipals:
    Description: Comma-separated ids of other accounts, or ARNs of their roles, that may send messages.
    Type: String
    Default: ""
  SignedCallArns:
    Description: Comma-separated ARNs, wildcards allowed, of the API Gateway methods and function URLs that routes call with the send role.
    Type: String
    Default: ""
  FunctionTimeout:
    Description: Seconds. Must be longer than every route's timeout.
    Type: Number
    MinValue: 10
    MaxValue: 900
    Default: 60
  QueueVisibilityTimeout:
    Description: Seconds before a message comes back after a crash. At least FunctionTimeout; AWS advises six times.
    Type: Number
    MinValue: 10
    MaxValue: 43200
    Default: 360
  MemorySize:
    Description: Megabytes for each function.
    Type: Number
    MinValue: 256
    MaxValue: 10240
    Default: 512
  MaximumConcurrency:
    Description: The most batches that each function takes from its queue at once.
    Type: Number
    AllowedValues: [2, 5, 10, 25, 50, 100, 250, 1000]
    Default: 10
  KmsKeyArn:
    Description: Your own key for the queues, table, bucket, logs and alarm topic. Empty uses AWS's keys.
    Type: String
    Default: ""
  SubnetIds:
    Description: Comma-separated subnets to run the functions in. Empty runs them outside any VPC.
    Type: String
    Default: ""
  SecurityGroupIds:
    Description: Comma-separated security groups, required with SubnetIds.
    Type: String
    Default: ""
  LogRetentionDays:
    Type: Number
    AllowedValues: [7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653]
    Default: 90
  AlarmEmail:
    Description: An address to subscribe to the alarm topic.
    Type: String
    Default: ""
  OldestMessageAlarmSeconds:
    Description: Keep this above every route's park_after plus its max_delay.
    Type: Number
    MinValue: 60
    Default: 3600
  RequireTls:
    Description: Refuse plain HTTP to the queues, bucket and alarm topic. Only an emulator needs false.
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"

Rules:
  WholeVpc:
    RuleCondition: !Not [!Equals [!Ref SubnetIds, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SecurityGroupIds, ""]]
        AssertDescription: SubnetIds needs SecurityGroupIds too.

Mappings:
  # A parameter is always text, and MiniStack stops polling a queue whose limit is not a number.
  Concurrency:
    "2": {Number: 2}
    "5": {Number: 5}
    "10": {Number: 10}
    "25": {Number: 25}
    "50": {Number: 50}
    "100": {Number: 100}
    "250": {Number: 250}
    "1000": {Number: 1000}

Conditions:
  HasKey: !Not [!Equals [!Ref KmsKeyArn, ""]]
  HasVpc: !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]
  HasReturnQueues: !Not [!Equals [!Ref ReturnQueueArns, ""]]
  HasReturnTopics: !Not [!Equals [!Ref ReturnTopicArns, ""]]
  HasReturnFunctions: !Not [!Equals [!Ref ReturnFunctionArns, ""]]
  HasSignedCalls: !Not [!Equals [!Ref SignedCallArns, ""]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  HasSenderSources: !Not [!Equals [!Ref SenderSourceArns, ""]]
  HasSenderPrincipals: !Not [!Equals [!Ref SenderPrincipals, ""]]
  TlsOnly: !Equals [!Ref RequireTls, "true"]
  HasSendPolicy: !Or [!Condition TlsOnly, !Condition HasSenderSources, !Condition HasSenderPrincipals]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: !Ref MemorySize
    Timeout: !Ref FunctionTimeout
    # The three functions form a cycle, which Lambda would otherwise cut after about 16 hops.
    RecursiveLoop: Allow
    VpcConfig: !If
      - HasVpc
      - SubnetIds: !Split [",", !Ref SubnetIds]
        SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
      - !Ref AWS::NoValue
    Environment:
      Variables:
        NIXIE_STACK: !Ref AWS::StackName
        NIXIE_TABLE: !Ref Table
        NIXIE_BUCKET: !Ref Bucket
        NIXIE_SEND_QUEUE_URL: !Ref SendQueue
        NIXIE_ORDERED_QUEUE_URL: !Ref OrderedQueue
        NIXIE_RETRY_QUEUE_URL: !Ref RetryQueue
        NIXIE_CAPTURE_QUEUE_URL: !Ref CaptureQueue
        NIXIE_RESEND_QUEUE_URL: !Ref ResendQueue

Resources:
  # Queues. None has a redrive policy: a message leaves only when it is delivered or stored.

  SendQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      VisibilityTimeout: !Ref QueueVisibilityTimeout
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      SqsManagedSseEnabled: !If [HasKey, false, true]

  OrderedQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      FifoQueue: true
      # A subject may truly go A, B, A.
      ContentBasedDeduplication: false
      DeduplicationScope: messageGroup
      FifoThroughputLimit: perMessageGroupId
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      VisibilityTimeout: !Ref QueueVisibilityTimeout
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      SqsManagedSseEnabled: !If [HasKey, false, true]

  RetryQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      VisibilityTimeout: !Ref QueueVisibilityTimeout
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      SqsManagedSseEnabled: !If [HasKey, false, true]

  CaptureQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      VisibilityTimeout: !Ref QueueVisibilityTimeout
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      SqsManagedSseEnabled: !If [HasKey, false, true]

  ResendQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      VisibilityTimeout: !Ref QueueVisibilityTimeout
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      SqsManagedSseEnabled: !If [HasKey, false, true]

  SendQueueTls:
    Type: AWS::SQS::QueuePolicy
    Condition: HasSendPolicy
    Properties:
      Queues: [!Ref SendQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !If
            - TlsOnly
            - Effect: Deny
              Principal: "*"
              Action: sqs:*
              Resource: !GetAtt SendQueue.Arn
              Condition:
                Bool: {aws:SecureTransport: "false", aws:PrincipalIsAWSService: "false"}
            - !Ref AWS::NoValue
          - !If
            - HasSenderSources
            - Effect: Allow
              Principal: {Service: [sns.amazonaws.com, events.amazonaws.com]}
              Action: sqs:SendMessage
              Resource: !GetAtt SendQueue.Arn
              Condition:
                ArnLike: {aws:SourceArn: !Split [",", !Ref SenderSourceArns]}
            - !Ref AWS::NoValue
          - !If
            - HasSenderPrincipals
            - Effect: Allow
              Principal: {AWS: !Split [",", !Ref SenderPrincipals]}
              Action: sqs:SendMessage
              Resource: !GetAtt SendQueue.Arn
            - !Ref AWS::NoValue

  OrderedQueueTls:
    Type: AWS::SQS::QueuePolicy
    Condition: HasSendPolicy
    Properties:
      Queues: [!Ref OrderedQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !If
            - TlsOnly
            - Effect: Deny
              Principal: "*"
              Action: sqs:*
              Resource: !GetAtt OrderedQueue.Arn
              Condition:
                Bool: {aws:SecureTransport: "false", aws:PrincipalIsAWSService: "false"}
            - !Ref AWS::NoValue
          - !If
            - HasSenderSources
            - Effect: Allow
              Principal: {Service: [sns.amazonaws.com, events.amazonaws.com]}
              Action: sqs:SendMessage
              Resource: !GetAtt OrderedQueue.Arn
              Condition:
                ArnLike: {aws:SourceArn: !Split [",", !Ref SenderSourceArns]}
            - !Ref AWS::NoValue
          - !If
            - HasSenderPrincipals
            - Effect: Allow
              Principal: {AWS: !Split [",", !Ref SenderPrincipals]}
              Action: sqs:SendMessage
              Resource: !GetAtt OrderedQueue.Arn
            - !Ref AWS::NoValue

  RetryQueueTls:
    Type: AWS::SQS::QueuePolicy
    Condition: TlsOnly
    Properties:
      Queues: [!Ref RetryQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: !GetAtt RetryQueue.Arn
            Condition:
              Bool: {aws:SecureTransport: "false", aws:PrincipalIsAWSService: "false"}

  CaptureQueueTls:
    Type: AWS::SQS::QueuePolicy
    Condition: TlsOnly
    Properties:
      Queues: [!Ref CaptureQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: !GetAtt CaptureQueue.Arn
            Condition:
              Bool: {aws:SecureTransport: "false", aws:PrincipalIsAWSService: "false"}

  ResendQueueTls:
    Type: AWS::SQS::QueuePolicy
    Condition: TlsOnly
    Properties:
      Queues: [!Ref ResendQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: !GetAtt ResendQueue.Arn
            Condition:
              Bool: {aws:SecureTransport: "false", aws:PrincipalIsAWSService: "false"}

  # Storage

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Metadata:
      checkov:
        skip:
          - {id: CKV_AWS_119, comment: Always encrypted; the customer's key is optional}
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: changes_pk, AttributeType: S}
        - {AttributeName: changes_sk, AttributeType: S}
        - {AttributeName: work_pk, AttributeType: S}
        - {AttributeName: work_sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: changes
          KeySchema:
            - {AttributeName: changes_pk, KeyType: HASH}
            - {AttributeName: changes_sk, KeyType: RANGE}
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [data]}
        - IndexName: work
          KeySchema:
            - {AttributeName: work_pk, KeyType: HASH}
            - {AttributeName: work_sk, KeyType: RANGE}
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [data]}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      SSESpecification: !If
        - HasKey
        - {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn}
        - !Ref AWS::NoValue

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Metadata:
      checkov:
        skip:
          - {id: CKV_AWS_18, comment: Access logging belongs to the account; use CloudTrail data events}
          - {id: CKV_AWS_19, comment: Always encrypted; the check cannot see through the choice of key}
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - BucketKeyEnabled: true
            ServerSideEncryptionByDefault:
              SSEAlgorithm: !If [HasKey, "aws:kms", AES256]
              KMSMasterKeyID: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      VersioningConfiguration: {Status: Enabled}
      LifecycleConfiguration:
        Rules:
          - {Id: staged-edits, Status: Enabled, Prefix: staged/, ExpirationInDays: 30}
          # Only what a crash left behind lasts this long.
          - {Id: moved, Status: Enabled, Prefix: moved/, ExpirationInDays: 30, NoncurrentVersionExpiration: {NoncurrentDays: 1}}
          # As long as the table's point-in-time recovery, so that a restored record finds its body.
          - Id: deleted-objects
            Status: Enabled
            NoncurrentVersionExpiration: {NoncurrentDays: 35}
            ExpiredObjectDeleteMarker: true

  BucketTls:
    Type: AWS::S3::BucketPolicy
    Condition: TlsOnly
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition:
              Bool: {aws:SecureTransport: "false", aws:PrincipalIsAWSService: "false"}

  # Functions. Without ReportBatchItemFailures, Lambda would delete the messages that they ask to keep.

  FunctionPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What all three nixie functions need
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
            Resource: !GetAtt Table.Arn
          # Events, and questions about calls in doubt.
          - Effect: Allow
            Action: sqs:SendMessage*
            Resource: !GetAtt RetryQueue.Arn
          # Without this, S3 answers 403 for a missing key instead of 404.
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject]
            Resource: !Sub ${Bucket.Arn}/bodies/*
          - Effect: Allow
            Action: s3:PutObject
            Resource: !Sub ${Bucket.Arn}/quarantine/*
          - !If
            - HasKey
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyArn
            - !Ref AWS::NoValue

  RecipientPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: The queues, topics and functions that nixie may deliver to
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !If
            - HasReturnQueues
            - Effect: Allow
              Action: [sqs:SendMessage*, sqs:GetQueueAttributes, sqs:GetQueueUrl]
              Resource: !Split [",", !Ref ReturnQueueArns]
            - !Ref AWS::NoValue
          - !If
            - HasReturnTopics
            - Effect: Allow
              Action: [sns:Publish, sns:GetTopicAttributes]
              Resource: !Split [",", !Ref ReturnTopicArns]
            - !Ref AWS::NoValue
          - !If
            - HasReturnFunctions
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource: !Split [",", !Ref ReturnFunctionArns]
            - !Ref AWS::NoValue
          # nixie's own functions trust their events, so no wildcard may let a message pose as one.
          - Effect: Deny
            Action: lambda:InvokeFunction
            Resource:
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-send
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-send:*
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-capture
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-capture:*
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-resend
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-resend:*

  SendFunction:
    Type: AWS::Serverless::Function
    Metadata:
      checkov:
        skip:
          - {id: CKV_AWS_115, comment: A throttle counts as a receive; the mapping limits concurrency instead}
          - {id: CKV_AWS_116, comment: Failed work stays in its own queue}
          - {id: CKV_AWS_117, comment: A VPC is optional and set in Globals}
          - {id: CKV_AWS_173, comment: The environment holds only resource names}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-send
      Description: Posts each message to its route
      CodeUri: ../target/lambda/send/bootstrap.zip
      Role: !GetAtt SendRole.Arn
      LoggingConfig:
        LogGroup: !Ref SendLogs
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt SendQueue.Arn
            BatchSize: 10
            MaximumBatchingWindowInSeconds: 0
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !FindInMap [Concurrency, !Ref MaximumConcurrency, Number]
        # Its own share of instances, so that slow and waiting work leaves the send queue free.
        Retry:
          Type: SQS
          Properties:
            Queue: !GetAtt RetryQueue.Arn
            BatchSize: 10
            MaximumBatchingWindowInSeconds: 0
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !FindInMap [Concurrency, !Ref MaximumConcurrency, Number]
        Ordered:
          Type: SQS
          Properties:
            Queue: !GetAtt OrderedQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !FindInMap [Concurrency, !Ref MaximumConcurrency, Number]

  SendLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-send
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  SendRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - !Ref RecipientPolicy
        - !Ref FunctionPolicy
        - !If
          - HasVpc
          - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole
          - !Ref AWS::NoValue
      Policies:
        - PolicyName: send
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SendLogs.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:ChangeMessageVisibility, sqs:GetQueueAttributes]
                Resource:
                  - !GetAtt SendQueue.Arn
                  - !GetAtt OrderedQueue.Arn
                  - !GetAtt RetryQueue.Arn
              - Effect: Allow
                Action: sqs:SendMessage*
                Resource: !GetAtt CaptureQueue.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource: !Sub ${Bucket.Arn}/moved/*
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["ledger#*", "limit#*", routes, "record#*", "line#*", "event#*", "traffic#*"]
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["line#*", "event#*"]
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${SecretPrefix}*
              - !If
                - HasSignedCalls
                - Effect: Allow
                  Action: [execute-api:Invoke, lambda:InvokeFunctionUrl, vpc-lattice-svcs:Invoke, appsync:GraphQL]
                  Resource: !Split [",", !Ref SignedCallArns]
                - !Ref AWS::NoValue
              # A function URL needs this right too.
              - !If
                - HasSignedCalls
                - Effect: Allow
                  Action: lambda:InvokeFunction
                  Resource: !Split [",", !Ref SignedCallArns]
                  Condition:
                    Bool: {lambda:InvokedViaFunctionUrl: "true"}
                - !Ref AWS::NoValue

  CaptureFunction:
    Type: AWS::Serverless::Function
    Metadata:
      checkov:
        skip:
          - {id: CKV_AWS_115, comment: A throttle counts as a receive; the mapping limits concurrency instead}
          - {id: CKV_AWS_116, comment: Failed work stays in its own queue}
          - {id: CKV_AWS_117, comment: A VPC is optional and set in Globals}
          - {id: CKV_AWS_173, comment: The environment holds only resource names}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-capture
      Description: Stores the messages that failed
      CodeUri: ../target/lambda/capture/bootstrap.zip
      Role: !GetAtt CaptureRole.Arn
      LoggingConfig:
        LogGroup: !Ref CaptureLogs
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt CaptureQueue.Arn
            BatchSize: 10
            MaximumBatchingWindowInSeconds: 0
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !FindInMap [Concurrency, !Ref MaximumConcurrency, Number]

  CaptureLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-capture
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  CaptureRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - !Ref FunctionPolicy
        - !If
          - HasVpc
          - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole
          - !Ref AWS::NoValue
      Policies:
        - PolicyName: capture
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt CaptureLogs.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:ChangeMessageVisibility, sqs:GetQueueAttributes]
                Resource: !GetAtt CaptureQueue.Arn
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["record#*", "line#*", "ledger#*", "bounce#*", "event#*", "traffic#*"]
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["line#*", "event#*"]

  ResendFunction:
    Type: AWS::Serverless::Function
    Metadata:
      checkov:
        skip:
          - {id: CKV_AWS_115, comment: A throttle counts as a receive; the mapping limits concurrency instead}
          - {id: CKV_AWS_116, comment: Failed work stays in its own queue}
          - {id: CKV_AWS_117, comment: A VPC is optional and set in Globals}
          - {id: CKV_AWS_173, comment: The environment holds only resource names}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-resend
      Description: Carries out operators' commands, and sweeps once a minute
      CodeUri: ../target/lambda/resend/bootstrap.zip
      Role: !GetAtt ResendRole.Arn
      Environment:
        Variables:
          NIXIE_CAPTURE_FUNCTION: !Ref CaptureFunction
      LoggingConfig:
        LogGroup: !Ref ResendLogs
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt ResendQueue.Arn
            BatchSize: 10
            MaximumBatchingWindowInSeconds: 0
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !FindInMap [Concurrency, !Ref MaximumConcurrency, Number]
        Sweep:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)
            Input: '{"sweep":true}'

  ResendLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-resend
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  ResendRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - !Ref RecipientPolicy
        - !Ref FunctionPolicy
        - !If
          - HasVpc
          - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole
          - !Ref AWS::NoValue
      Policies:
        - PolicyName: resend
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ResendLogs.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:ChangeMessageVisibility, sqs:GetQueueAttributes]
                Resource: !GetAtt ResendQueue.Arn
              - Effect: Allow
                Action: sqs:SendMessage*
                Resource:
                  - !GetAtt SendQueue.Arn
                  - !GetAtt ResendQueue.Arn
              # To tell whether a dead-letter queue is attached. Lambda allows no narrower resource.
              - Effect: Allow
                Action: lambda:ListEventSourceMappings
                Resource: "*"
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${Table.Arn}/index/*
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["record#*", "line#*", "ledger#*", "receipt#*", "job#*", "link#*", "limit#*", "event#*", routes]
              - Effect: Allow
                Action: s3:GetObject
                Resource:
                  - !Sub ${Bucket.Arn}/staged/*
                  - !Sub ${Bucket.Arn}/imports/*
                  - !Sub ${Bucket.Arn}/jobs/*
                  - !Sub ${Bucket.Arn}/moved/*
                  - !Sub ${Bucket.Arn}/quarantine/*
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub ${Bucket.Arn}/jobs/*
              - Effect: Allow
                Action: s3:DeleteObject
                Resource:
                  - !Sub ${Bucket.Arn}/bodies/*
                  - !Sub ${Bucket.Arn}/jobs/*
                  - !Sub ${Bucket.Arn}/staged/edits/*
                  - !Sub ${Bucket.Arn}/imports/*
                  - !Sub ${Bucket.Arn}/quarantine/*

  # Policies for people and producers. Each is complete by itself.

  ProducerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Send messages through nixie
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: sqs:SendMessage*
            Resource:
              - !GetAtt SendQueue.Arn
              - !GetAtt OrderedQueue.Arn
          - !If
            - HasKey
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyArn
            - !Ref AWS::NoValue

  ViewerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read nixie's records
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
            Resource:
              - !GetAtt Table.Arn
              - !Sub ${Table.Arn}/index/*
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: s3:GetObject
            Resource:
              - !Sub ${Bucket.Arn}/bodies/*
              - !Sub ${Bucket.Arn}/quarantine/*
          - Effect: Allow
            Action: [sqs:GetQueueAttributes, sqs:GetQueueUrl]
            Resource:
              - !GetAtt SendQueue.Arn
              - !GetAtt OrderedQueue.Arn
              - !GetAtt RetryQueue.Arn
              - !GetAtt CaptureQueue.Arn
              - !GetAtt ResendQueue.Arn
          - !If
            - HasKey
            - Effect: Allow
              Action: kms:Decrypt
              Resource: !Ref KmsKeyArn
            - !Ref AWS::NoValue

  OperatorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read nixie's records, and ask for repairs and resends
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
            Resource:
              - !GetAtt Table.Arn
              - !Sub ${Table.Arn}/index/*
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: s3:GetObject
            Resource:
              - !Sub ${Bucket.Arn}/bodies/*
              - !Sub ${Bucket.Arn}/quarantine/*
          - Effect: Allow
            Action: [sqs:GetQueueAttributes, sqs:GetQueueUrl]
            Resource:
              - !GetAtt SendQueue.Arn
              - !GetAtt OrderedQueue.Arn
              - !GetAtt RetryQueue.Arn
              - !GetAtt CaptureQueue.Arn
              - !GetAtt ResendQueue.Arn
          - Effect: Allow
            Action: sqs:SendMessage*
            Resource: !GetAtt ResendQueue.Arn
          - Effect: Allow
            Action: s3:PutObject
            Resource:
              - !Sub ${Bucket.Arn}/staged/*
              - !Sub ${Bucket.Arn}/imports/*
          - !If
            - HasKey
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyArn
            - !Ref AWS::NoValue

  AdministratorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Operate nixie, apply its configuration and run its doctor
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
            Resource:
              - !GetAtt Table.Arn
              - !Sub ${Table.Arn}/index/*
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: s3:GetObject
            Resource:
              - !Sub ${Bucket.Arn}/bodies/*
              - !Sub ${Bucket.Arn}/quarantine/*
          - Effect: Allow
            Action: [sqs:GetQueueAttributes, sqs:GetQueueUrl]
            Resource:
              - !GetAtt SendQueue.Arn
              - !GetAtt OrderedQueue.Arn
              - !GetAtt RetryQueue.Arn
              - !GetAtt CaptureQueue.Arn
              - !GetAtt ResendQueue.Arn
          - Effect: Allow
            Action: sqs:SendMessage*
            Resource:
              - !GetAtt SendQueue.Arn
              - !GetAtt OrderedQueue.Arn
              - !GetAtt ResendQueue.Arn
          - Effect: Allow
            Action: s3:PutObject
            Resource:
              - !Sub ${Bucket.Arn}/staged/*
              - !Sub ${Bucket.Arn}/imports/*
          - Effect: Allow
            Action: dynamodb:PutItem
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: [config]
          - Effect: Allow
            Action: lambda:GetFunctionConfiguration
            Resource:
              - !GetAtt SendFunction.Arn
              - !GetAtt CaptureFunction.Arn
              - !GetAtt ResendFunction.Arn
          # This action cannot be limited to a resource.
          - Effect: Allow
            Action: lambda:ListEventSourceMappings
            Resource: "*"
          - !If
            - HasKey
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyArn
            - !Ref AWS::NoValue

  # Alarms. Each has an entry in docs/runbook.md.

  AlarmTopic:
    Type: AWS::SNS::Topic
    Properties:
      # CloudWatch cannot publish to a topic under AWS's own SNS key, so it is the customer's key or none.
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  AlarmTopicTls:
    Type: AWS::SNS::TopicPolicy
    Condition: TlsOnly
    Properties:
      Topics: [!Ref AlarmTopic]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # This policy replaces the default one, which is what let alarms publish.
          - Sid: Alarms
            Effect: Allow
            Principal: {Service: cloudwatch.amazonaws.com}
            Action: sns:Publish
            Resource: !Ref AlarmTopic
            Condition:
              StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: sns:Publish
            Resource: !Ref AlarmTopic
            Condition:
              Bool: {aws:SecureTransport: "false", aws:PrincipalIsAWSService: "false"}

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !Ref AlarmTopic
      Protocol: email
      Endpoint: !Ref AlarmEmail

  NewFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-new-failures
      AlarmDescription: Messages need a person. Start with `nixie groups`.
      Namespace: nixie
      MetricName: NewFailures
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # SQS's own age metric skips messages received three times or more, which are the stuck ones.
  OldestMessageAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-oldest-message
      AlarmDescription: A message has been queued too long; SQS deletes it at 14 days. Run `nixie doctor`.
      Namespace: nixie
      MetricName: OldestMessageAge
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref OldestMessageAlarmSeconds
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # A function that is never invoked reports nothing, and these are the messages that SQS's own metric does see.
  SendUnreadAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-unread-send
      AlarmDescription: A queue is not being read; SQS deletes its messages at 14 days. Run `nixie doctor`.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt SendQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref OldestMessageAlarmSeconds
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  OrderedUnreadAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-unread-ordered
      AlarmDescription: A queue is not being read; SQS deletes its messages at 14 days. Run `nixie doctor`.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt OrderedQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref OldestMessageAlarmSeconds
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  RetryUnreadAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-unread-retry
      AlarmDescription: A queue is not being read; SQS deletes its messages at 14 days. Run `nixie doctor`.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt RetryQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref OldestMessageAlarmSeconds
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  CaptureUnreadAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-unread-capture
      AlarmDescription: A queue is not being read; SQS deletes its messages at 14 days. Run `nixie doctor`.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt CaptureQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref OldestMessageAlarmSeconds
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ResendUnreadAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-unread-resend
      AlarmDescription: A queue is not being read; SQS deletes its messages at 14 days. Run `nixie doctor`.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt ResendQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref OldestMessageAlarmSeconds
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SendInFlightAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-in-flight-send
      AlarmDescription: A queue is past half of SQS's 120,000 messages in flight. Start with `nixie routes`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesNotVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt SendQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 60000
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  OrderedInFlightAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-in-flight-ordered
      AlarmDescription: A queue is past half of SQS's 120,000 messages in flight. Start with `nixie routes`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesNotVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt OrderedQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 60000
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  RetryInFlightAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-in-flight-retry
      AlarmDescription: A queue is past half of SQS's 120,000 messages in flight. Start with `nixie routes`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesNotVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt RetryQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 60000
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  CaptureInFlightAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-in-flight-capture
      AlarmDescription: A queue is past half of SQS's 120,000 messages in flight. Start with `nixie routes`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesNotVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt CaptureQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 60000
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ResendInFlightAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-in-flight-resend
      AlarmDescription: A queue is past half of SQS's 120,000 messages in flight. Start with `nixie routes`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesNotVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt ResendQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 60000
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  OpenBreakerAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-open-breaker
      AlarmDescription: A route has been down for five minutes. Start with `nixie routes`.
      Namespace: nixie
      MetricName: OpenBreakers
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 5
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  QuarantineAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-quarantine
      AlarmDescription: A message could not be processed and was put in S3. Start with `nixie quarantine`.
      Namespace: nixie
      MetricName: Quarantined
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SendFunctionErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-function-errors-send
      AlarmDescription: A function crashed or timed out. Read its log, and run `nixie doctor`.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref SendFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  CaptureFunctionErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-function-errors-capture
      AlarmDescription: A function crashed or timed out. Read its log, and run `nixie doctor`.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref CaptureFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ResendFunctionErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-function-errors-resend
      AlarmDescription: A function crashed or timed out. Read its log, and run `nixie doctor`.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref ResendFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SendDroppedCallsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-dropped-calls-send
      AlarmDescription: Lambda's loop detection is stopping a function. Set its RecursiveLoop back to Allow.
      Namespace: AWS/Lambda
      MetricName: RecursiveInvocationsDropped
      Dimensions: [{Name: FunctionName, Value: !Ref SendFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  CaptureDroppedCallsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-dropped-calls-capture
      AlarmDescription: Lambda's loop detection is stopping a function. Set its RecursiveLoop back to Allow.
      Namespace: AWS/Lambda
      MetricName: RecursiveInvocationsDropped
      Dimensions: [{Name: FunctionName, Value: !Ref CaptureFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ResendDroppedCallsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-dropped-calls-resend
      AlarmDescription: Lambda's loop detection is stopping a function. Set its RecursiveLoop back to Allow.
      Namespace: AWS/Lambda
      MetricName: RecursiveInvocationsDropped
      Dimensions: [{Name: FunctionName, Value: !Ref ResendFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Delivery", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["nixie", "Delivered", "Stack", "${AWS::StackName}"],
              ["nixie", "Retried", "Stack", "${AWS::StackName}"],
              ["nixie", "Parked", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Failures and repairs", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["nixie", "NewFailures", "Stack", "${AWS::StackName}"],
              ["nixie", "Quarantined", "Stack", "${AWS::StackName}"],
              ["nixie", "Resent", "Stack", "${AWS::StackName}"],
              ["nixie", "Returned", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Oldest message (seconds)", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["nixie", "OldestMessageAge", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Open breakers", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["nixie", "OpenBreakers", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Queued", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${SendQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${OrderedQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${RetryQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${CaptureQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${ResendQueue.QueueName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "In flight or waiting to retry", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesNotVisible", "QueueName", "${SendQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesNotVisible", "QueueName", "${OrderedQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesNotVisible", "QueueName", "${RetryQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesNotVisible", "QueueName", "${CaptureQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesNotVisible", "QueueName", "${ResendQueue.QueueName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${SendFunction}"],
              ["AWS/Lambda", "Errors", "FunctionName", "${CaptureFunction}"],
              ["AWS/Lambda", "Errors", "FunctionName", "${ResendFunction}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Function duration (ms)", "region": "${AWS::Region}", "stat": "p99", "period": 60, "metrics": [
              ["AWS/Lambda", "Duration", "FunctionName", "${SendFunction}"],
              ["AWS/Lambda", "Duration", "FunctionName", "${CaptureFunction}"],
              ["AWS/Lambda", "Duration", "FunctionName", "${ResendFunction}"]]}}
        ]}

Outputs:
  SendQueueUrl:
    Value: !Ref SendQueue
  OrderedQueueUrl:
    Value: !Ref OrderedQueue
  RetryQueueUrl:
    Value: !Ref RetryQueue
  CaptureQueueUrl:
    Value: !Ref CaptureQueue
  ResendQueueUrl:
    Value: !Ref ResendQueue
  TableName:
    Value: !Ref Table
  BucketName:
    Value: !Ref Bucket
  SecretPrefix:
    Value: !Ref SecretPrefix
  AlarmTopicArn:
    Value: !Ref AlarmTopic
  ProducerPolicyArn:
    Value: !Ref ProducerPolicy
  ViewerPolicyArn:
    Value: !Ref ViewerPolicy
  OperatorPolicyArn:
    Value: !Ref OperatorPolicy
  AdministratorPolicyArn:
    Value: !Ref AdministratorPolicy
  SendFunctionName:
    Value: !Ref SendFunction
  ResendFunctionName:
    Value: !Ref ResendFunction
  # Exported for source.yaml.
  CaptureFunctionName:
    Value: !Ref CaptureFunction
    Export:
      Name: !Sub ${AWS::StackName}-CaptureFunctionName
  CaptureRoleName:
    Value: !Ref CaptureRole
    Export:
      Name: !Sub ${AWS::StackName}-CaptureRoleName
  ResendRoleName:
    Value: !Ref ResendRole
    Export:
      Name: !Sub ${AWS::StackName}-ResendRoleName
